"""Environments as users write them: unregistered, a little off the interface, or without an end."""

import json
import re
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Tuple

import ddpg
import dqn
import inventory
import toy_envs
from helpers import ROOT, SCRIPTS, TINY_FLAGS, each, python, rows, same_weights, tiny, toy, trained, weights
from plainrl.play import score
from plainrl.run import run

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:gymnasium")


def showing(space, obs):
    return dqn.make_env(toy(dqn, "Endless-v0", {"observation_space": space, "observe": lambda: obs}))


@each([dqn, ddpg])
def test_a_class_a_function_and_an_object_give_the_registered_ids_run(script):
    for name in ("Cue-v0", "toy_envs:Cue"):
        script.train(toy(script, name, run_dir=name))
    env = toy_envs.Cue(script is ddpg)
    env.close = lambda: pytest.fail("the user's object is theirs to close")
    script.train(tiny(script, run_dir="object"), env=env)
    assert same_weights(weights("Cue-v0"), weights("toy_envs:Cue"))
    assert same_weights(weights("Cue-v0"), weights("object"))
    assert json.loads(Path("object/config.json").read_text())["args"]["env_id"] == "<Cue instance>"


def test_a_functions_environment_keeps_its_time_limit():
    _, log = trained(ddpg, tiny(ddpg, env_id="toy_envs:on_the_moon"))
    assert [row["episode_length"] for row in log] == [200]
    with pytest.raises(ddpg.Refusal, match="cannot lift the limit of 200"):
        ddpg.make_env(tiny(ddpg, env_id="toy_envs:on_the_moon", max_episode_steps=300))


def test_a_users_class_is_not_mistaken_for_gymnasiums_of_that_name(monkeypatch):
    monkeypatch.setattr(toy_envs, "Taxi", toy_envs.Corridor, raising=False)
    assert isinstance(dqn.make_env(tiny(dqn, env_id="toy_envs:Taxi")).unwrapped, toy_envs.Corridor)


def test_one_instance_serves_training_and_evaluation():
    flags = [*TINY_FLAGS, "--env-id", "toy_envs:OnlyOne", "--max-episode-steps", "10", "--eval-frequency", "100"]
    toy_envs.OnlyOne.started = False
    run(["dqn.py", *flags, "--run-dir", "run"])
    toy_envs.OnlyOne.started = False
    assert score(Path("run"), 1)["eval_return_mean"] == 10


@each([dqn, ddpg])
def test_draws_from_the_global_generators_are_seeded(script):
    for name, changes in dict(a={}, b=dict(eval_frequency=20), c=dict(seed=2)).items():
        result = script.train(toy(script, "toy_envs:Dice", run_dir=name, **changes))
    assert [same_weights(weights("a"), weights(name)) for name in "bc"] == [True, False]
    assert len({row["episode_return"] for row in rows("a")}) == len(rows("a"))
    assert score(Path("c"), 1)["eval_returns"] == result["eval_returns"]


def test_an_episode_that_ends_itself_late_is_not_cut():
    result = dqn.train(toy(dqn, "Marathon-v0", total_timesteps=1600, run_dir="run"))
    assert [row["episode_return"] for row in rows("run")] == ["1.0"] and result["eval_returns"] == [1]


def test_an_episode_without_an_end_is_cut_once_and_the_run_says_so():
    done = python(ROOT / "dqn.py", *TINY_FLAGS, "--env-id", "toy_envs:Endless", "--eval-episodes", 100)
    assert "cut at 30000 steps" in done.stderr and "--max-episode-steps" in done.stderr
    assert done.stdout.startswith("mean return 30000 over 1 episodes")


def test_normalize_observation_is_refused():
    with pytest.raises(dqn.Refusal, match="NormalizeObservation is not needed"):
        dqn.train(tiny(dqn), env=gym.wrappers.NormalizeObservation(gym.make("CartPole-v1")))


@pytest.mark.parametrize(
    ("space", "obs", "vector"),
    [
        (Box(-1, 1, (1,), np.int64), np.array([0.25]), [0.25]),
        (Dict(a=Box(-1, 1, (1,), np.int64), b=Discrete(2)), {"b": 1, "a": [0.25]}, [0.25, 0, 1]),
        (Box(0, 1, (2,)), np.array([-3.0, 9.0]), [-3, 9]),
        (Tuple([Box(0, 1, (1,)), Discrete(2)]), [np.array([9.0]), np.True_], [9, 0, 1]),
        (Box(0, 1, (2,)), [0.5, 1], [0.5, 1]),
        (Box(0, 1, (2,)), torch.tensor([0.5, 1]), [0.5, 1]),
        (Discrete(3), torch.tensor(2), [0, 0, 1]),
        (Discrete(3), np.array([2]), [0, 0, 1]),
        (MultiDiscrete([2, 2], np.int8), np.array([1, 0]), [0, 1, 1, 0]),
    ],
    ids=str,
)
def test_observations_that_stray_from_their_space_are_read_as_meant(space, obs, vector):
    assert showing(space, obs).reset(seed=0)[0].tolist() == vector


@pytest.mark.parametrize(
    ("space", "obs", "message"),
    [
        (Discrete(2), -1, "-1 does not fit its space, Discrete(2)"),
        (Discrete(2), 0.7, "0.7 does not fit its space, Discrete(2)"),
        (Discrete(2), 2, "2 does not fit its space, Discrete(2)"),
        (Discrete(3), np.array([0, 1, 0]), "[0 1 0] does not fit its space, Discrete(3)"),
        (Dict(a=Discrete(2)), {"a": -1}, "-1 does not fit its space, Discrete(2)"),
        (Box(0, 1, (5,)), np.zeros(3), "[0. 0. 0.] does not fit its space, Box(0.0, 1.0, (5,)"),
    ],
    ids=str,
)
def test_observations_that_would_be_misread_stop_the_run(space, obs, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        dqn.train(tiny(dqn), env=showing(space, obs))
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("method", "returned", "message"),
    [("reset", 0, "not a tuple of the form"), ("step", (0, 1, False, {}), "old step API")],
)
def test_the_old_interface_is_named(method, returned, message):
    env = toy_envs.Endless()
    setattr(env, method, lambda *_, **__: returned)
    with pytest.warns(Warning) as warnings, pytest.raises((TypeError, ValueError)):
        dqn.train(tiny(dqn), env=env)
    assert any(message in str(warning.message) for warning in warnings)


def test_a_space_from_another_library_is_named():
    with pytest.raises(TypeError, match="does not inherit from `gymnasium.spaces.Space`"):
        dqn.train(tiny(dqn), env=toy_envs.Endless(observation_space=object()))


def test_a_space_of_its_own_is_refused():
    with pytest.raises(dqn.Refusal, match="add a wrapper"):
        dqn.train(tiny(dqn), env=toy_envs.Endless(observation_space=Dict(mission=gym.Space())))


@each(SCRIPTS)
def test_terminated_may_be_an_array(script):
    agent, _ = trained(script, toy(script, "Endless-v0", {"outcome": lambda _: (1, np.array([True]))}))
    assert agent.buffer.batch(np.arange(300)).terminated.all()


@pytest.mark.parametrize("prefix", [[], ["-m", "plainrl", "run", "--"]], ids=["script", "companion"])
def test_a_failure_in_the_first_reset_leaves_nothing(prefix):
    flags = ["--env-id", "toy_envs:Poison", "--run-dir", "new/run"]  # which lacks its arguments
    assert "AttributeError" in python(*prefix, ROOT / "dqn.py", *flags, status=1).stderr
    assert not Path("new").exists()


def test_minigrid_is_refused_bare_and_learned_through_its_wrapper():
    pytest.importorskip("minigrid")
    with pytest.raises(dqn.Refusal, match="add a wrapper"):
        dqn.make_env(dqn.Args(env_id="minigrid:MiniGrid-Empty-5x5-v0"))
    result = dqn.train(dqn.Args(env_id="gridworld:room", gamma=0.9, total_timesteps=10_000))
    assert result["eval_return_mean"] > 0.8  # at most 1, for reaching the goal at once


def test_a_day_of_the_inventory_by_hand():
    env = inventory.Inventory()
    env.reset(seed=0)
    env.stock, env.ordered = 10, [20, 500]  # far below any day's demand
    obs, profit, *_ = env.step(3)
    assert (obs["stock"], obs["ordered"].tolist(), profit) == (0, [500, 300], 12 * 30 - 4 * 300 - 200)
    assert inventory.order_up_to(2250)(obs) == 2250 - 800


@pytest.mark.parametrize(("script", "flags"), [("dqn.py", []), ("ddpg.py", ["--env-kwargs", "continuous", "true"])])
def test_the_example_environment_trains_from_the_working_folder(script, flags):
    shutil.copy(ROOT / "examples/thermostat.py", ".")
    steps = 10000 if script == "dqn.py" else 4000
    flags = [*flags, "--gamma", 0.9, "--total-timesteps", steps]
    python(ROOT / script, "--env-id", "thermostat:Thermostat-v0", "--run-dir", "run", *flags)
    assert json.loads(Path("run/result.json").read_text())["eval_return_mean"] > -30  # any fixed power: under −100

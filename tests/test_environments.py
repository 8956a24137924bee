"""Any Gymnasium environment trains, or is refused with the reason."""

import math
from contextlib import ExitStack
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Sequence, Text, Tuple

import ddpg
import dqn
from helpers import DQNS, SCRIPTS, each, rows, same_weights, tiny, toy, trained, weights

FAMILIES = ("classic_control", "toy_text", "box2d", "mujoco")
REGISTERED = [
    name
    for name, spec in gym.registry.items()
    if any(f"envs.{family}" in str(spec.entry_point) for family in FAMILIES) or "mujoco_py" in str(spec.entry_point)
]
OBSERVATIONS = {
    "Discrete": Discrete(3, start=-1),
    "MultiDiscrete": MultiDiscrete([[2, 3], [4, 2]]),
    "MultiBinary": MultiBinary(3),
    "Tuple": Tuple([Discrete(2), Box(0, 1, (2,))]),
    "Dict": Dict(a=Discrete(2), b=Dict(c=Box(0, 1, (2, 2)))),
    "integer": Box(0, 255, (2,), np.uint8),
    "float64": Box(-1, 1, (2,), np.float64),
    "scalar": Box(-1, 1, ()),
    "Text": Text(3),
}


@pytest.mark.filterwarnings("ignore:.*out of date", "ignore:.*moved to")
@pytest.mark.parametrize("env_id", REGISTERED)
def test_every_registered_environment_trains_or_is_refused(env_id):
    settings = dict(total_timesteps=12, learning_starts=3, buffer_size=12, max_episode_steps=5, env_id=env_id)
    results, reasons = [], []
    for script in (dqn, ddpg):
        try:
            results.append(script.train(tiny(script, **settings)))
        except script.Refusal as refusal:
            reasons.append(str(refusal))
    if results:
        assert results[0]["updates"] >= 3 and math.isfinite(results[0]["eval_return_mean"])
        assert "Discrete" in reasons[0] and "Box" in reasons[0]
    else:  # the ids that Gymnasium keeps only to say where they went
        assert all("gymnasium-robotics" in reason or "mujoco<3" in reason for reason in reasons), reasons


@each([dqn, ddpg])
@pytest.mark.parametrize("name", OBSERVATIONS)
def test_any_observation_that_flattens(script, name):
    agent, _ = trained(script, toy(script, "Noise-v0", {"observation_space": OBSERVATIONS[name]}, total_timesteps=60))
    obs = agent.buffer.batch(np.arange(60)).obs
    assert agent.updates and obs.shape == (60, gym.spaces.flatdim(OBSERVATIONS[name])) and obs.std(dim=0).any()


@each([dqn, ddpg])
def test_observations_without_a_fixed_size_are_refused(script):
    with pytest.raises(script.Refusal, match="no fixed size"):
        script.train(toy(script, "Noise-v0", {"observation_space": Sequence(Discrete(2))}))


@each(SCRIPTS)
@pytest.mark.parametrize("reward", [np.float32(2), np.int64(2), np.array(2), np.array([2.0])], ids=repr)
def test_numpy_rewards(script, reward):
    _, log = trained(script, toy(script, "Noise-v0", {"reward": reward}, total_timesteps=60))
    assert {row["episode_return"] for row in log} == {6}


@each(DQNS)
def test_discrete_actions_need_not_start_at_0(script):
    args = toy(script, "Aim-v0", {"action_space": Discrete(3, start=-1), "best": -1}, total_timesteps=1000)
    env = script.make_env(args)
    agent = script.Agent(args, env)
    list(script.episodes(args, env, agent))
    assert set(env.unwrapped.actions) == {-1, 0, 1}
    assert script.evaluate(args, env, agent)["eval_return_mean"] == 0


@pytest.mark.parametrize(
    "space",
    [
        Box(0, 5, (1,)),
        Box(np.float32([-1, 0.1, 3]), np.float32([0, 0.7, 3])),
        Box(-0.1, 0.3, (2, 3), np.float64),
        Box(0, 1, ()),
        Box(0, 4, (2,), np.int64),
    ],
    ids=str,
)
def test_box_actions_have_the_spaces_bounds_shape_and_dtype(space):
    args = toy(ddpg, "Aim-v0", {"action_space": space, "best": 0}, exploration_noise=3, total_timesteps=100)
    env = ddpg.make_env(args)
    list(ddpg.episodes(args, env, ddpg.Agent(args, env)))  # the environment asserts that each action is in its space
    actions = env.unwrapped.actions
    assert {(action.shape, action.dtype) for action in actions} == {(space.shape, space.dtype)}
    np.testing.assert_allclose([np.min(actions, axis=0), np.max(actions, axis=0)], [space.low, space.high])


@pytest.mark.parametrize(
    ("script", "space", "message"),
    [
        (ddpg, Box(0, np.inf, (1,)), "finite low and high"),
        (ddpg, Discrete(2), "dqn.py"),
        (dqn, Box(0, 1, (1,)), "ddpg.py"),
        (dqn, MultiDiscrete([2, 2]), "needs Discrete"),
    ],
)
def test_unfit_action_spaces_are_refused(script, space, message):
    with pytest.raises(script.Refusal, match=message):
        script.train(toy(script, "Aim-v0", {"action_space": space}))
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("env_id", "given", "limit"),
    [("CliffWalking-v1", None, 30_000), ("CliffWalking-v1", 1500, 1500), ("Taxi-v4", None, 200)],
)
def test_every_environment_has_a_time_limit(env_id, given, limit):
    env = dqn.make_env(tiny(dqn, env_id=env_id, max_episode_steps=given))
    env.reset(seed=0)
    assert [env.step(0)[2:4] for _ in range(limit)] == [(False, False)] * (limit - 1) + [(False, True)]


@pytest.mark.parametrize(
    ("text", "value"),
    [("False", False), ("false", False), ("TRUE", True), ("none", None), ("-3", -3), ("1e-3", 0.001), ("8x8", "8x8")]
    + [('["SF", "FG"]', ["SF", "FG"]), ("a b", "a b"), ("", ""), ("data/map.txt", "data/map.txt"), ("'7'", "7")]
    + [("'no'", "no"), ("(3, 4)", (3, 4)), ("10_000", 10000), ("red,green", "red,green")],
)
def test_environment_arguments_as_people_type_them(text, value):
    made = dqn.make_env(toy(dqn, "Endless-v0", {"setting": text})).unwrapped.setting
    assert (made, type(made)) == (value, type(value))


@each(SCRIPTS)
@pytest.mark.parametrize(("what", "value"), [("reward", "nan"), ("reward", "-inf"), ("observation", "inf")])
def test_a_value_that_is_not_finite_stops_the_run(script, what, value):
    args = toy(script, "Poison-v0", {"what": what, "value": value, "at": 133}, eval_frequency=100, run_dir="run")
    saved = {}  # the environment also counts the evaluation's ten steps
    with pytest.raises(FloatingPointError, match=f"step 123: the {what} is {value}"):
        script.train(args, after_episode=lambda: saved.update(weights("run") if Path("run/model.pt").exists() else {}))
    assert same_weights(saved, weights("run")) and len(rows("run")) == 12
    assert not Path("run/result.json").exists()


@each(SCRIPTS)
def test_a_loss_that_overflows_stops_the_run(script):
    args = toy(script, "Poison-v0", {"what": "reward", "value": 1e30, "at": 115}, eval_frequency=100, run_dir="run")
    with pytest.raises(FloatingPointError, match=r"step \d+: the loss is (inf|nan)"):
        script.train(args)
    assert all(weight.isfinite().all() for weight in weights("run").values())


def test_bad_weights_never_replace_good_ones():
    agent, _ = trained(dqn, tiny(dqn))
    log = dqn.Log(tiny(dqn, run_dir="run"), agent, dqn.SCRIPT, on_exit := ExitStack())
    log.save()
    good = weights("run")
    agent.q.network[0].bias.data[0] = math.nan
    with pytest.raises(FloatingPointError, match="weights"):
        log.save(score=100)
    on_exit.close()
    assert same_weights(good, weights("run")) and same_weights(good, weights("run", "best.pt"))


@each([dqn, ddpg])
def test_a_buffer_of_camera_frames_is_refused(script):
    frames = {"observation_space": Box(0, 255, (1000, 1000, 3), np.uint8)}
    with pytest.raises(script.Refusal, match=r"needs 2400\d\.\d GB.*--buffer-size.*examples/atari.py"):
        script.train(toy(script, "Noise-v0", frames, buffer_size=10**6))
    assert not Path("runs").exists()

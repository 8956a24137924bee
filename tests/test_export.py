"""`plainrl export`: onnxruntime alone, on the bare environment, scores what `play` does."""

import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
from gymnasium.spaces import Box, Discrete

import ddpg
import dqn
import toy_envs
from helpers import ROOT, edited, python, tiny
from plainrl import Refusal
from plainrl.export import export
from plainrl.play import score

SPACES = {
    "from_minus_one": Discrete(3, start=-1),
    "uneven": Box(np.float32([0, -3, 2]), np.float32([5, -1, 2])),
    "matrix": Box(-0.1, 0.3, (2, 2), np.float64),
    "whole": Box(0, 40, (2,), np.int64),
}


class Follow(toy_envs.Cue):
    """The cue in awkward units, with a reward that depends on every part of the action."""

    def __init__(self, space):
        super().__init__(action_space=SPACES[space])

    def show(self, x):
        return np.float32([300 + 10 * x])

    def outcome(self, action):
        assert action in self.action_space and np.asarray(action).dtype == self.action_space.dtype
        return -1000 * float(np.sum((action - self.x) ** 2)), self.t == 10


def returns(folder, env, episodes):
    session, totals = onnxruntime.InferenceSession(f"{folder}/policy.onnx"), []
    for seed in range(episodes):
        (obs, _), done = env.reset(seed=seed), False
        totals.append(0)
        while not done:
            batch = np.float32([gym.spaces.flatten(env.observation_space, obs)] * 3)
            obs, reward, terminated, truncated, _ = env.step(session.run(["action"], {"obs": batch})[0][2])
            totals[-1], done = totals[-1] + reward, terminated or truncated
    return totals


@pytest.mark.parametrize("space", SPACES)
def test_it_scores_what_play_does(space):
    script = dqn if space == "from_minus_one" else ddpg
    script.train(tiny(script, env_id="test_export:Follow", env_kwargs={"space": space}, run_dir="run"))
    export(Path("run"))
    assert returns("run", Follow(space), 5) == pytest.approx(score(Path("run"), 5)["eval_returns"], rel=1e-5)


def test_the_command_exports_the_best_weights_of_the_runs_own_code():
    mine = edited(ddpg, "nn.ReLU()", "nn.Tanh()")
    result = mine.train(tiny(mine, run_dir="run", eval_frequency=25, max_episode_steps=25, learning_rate=0.5, seed=3))
    Path("mine.py").unlink()
    done = python("-m", "plainrl", "export", "run", "--best")
    assert (done.stdout, done.stderr) == (f"the policy is {Path('run/policy.onnx')}\n", "")
    assert result["best_return_mean"] != pytest.approx(result["eval_return_mean"], rel=1e-3)
    assert returns("run", gym.make("Pendulum-v1", 25), 1) == pytest.approx([result["best_return_mean"]], rel=1e-4)


def test_a_folder_of_format_1():
    export(Path(shutil.copytree(ROOT / "tests/fixtures/format-1/ddpg", "run")))
    assert returns("run", gym.make("Pendulum-v1", 25), 1) == pytest.approx([-123.56133], rel=1e-5)


def test_a_script_that_acts_otherwise_than_its_policy_is_refused():
    mine = edited(ddpg, "middle + half * action", "middle - half * action")
    mine.train(tiny(mine, run_dir="run"))
    with pytest.raises(Refusal, match="would choose"):
        export(Path("run"))
    assert not Path("run/policy.onnx").exists()

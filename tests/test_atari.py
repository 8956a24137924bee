"""examples/atari.py and its frame buffer."""

import itertools
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import atari
import atari_env
import frame_buffer
import nstep_dqn
from helpers import DQNS, each, rows
from plainrl.play import score
from plainrl.run import run
from test_resume import assert_equal_to_plain, plain, stop_at


@given(
    lengths=st.lists(st.integers(1, 12), min_size=1, max_size=12),
    n=st.integers(1, 8),
    capacity=st.integers(1, 20),
    pictures=st.sampled_from([2, 6, 250]),  # with few pictures, frames come again by chance
    recent=st.sampled_from([1, 5, 16]),
)
def test_the_frame_buffer_equals_a_plain_one(lengths, n, capacity, pictures, recent):
    shape, rng = (4, 1, 2), np.random.default_rng(0)
    naive = nstep_dqn.ReplayBuffer(capacity, np.zeros(shape, np.uint8), np.array(0), "cpu")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(frame_buffer, "RECENT", recent)
        patch.setattr(frame_buffer, "BLOCK", 2)
        buffer = frame_buffer.frame_buffer(nstep_dqn.ReplayBuffer, capacity, shape, "cpu")
        for length in lengths:
            frames = rng.integers(pictures, size=(length + 1, 1, 1), dtype=np.uint8).repeat(2, axis=2)
            stacks = [frames[np.arange(t - 3, t + 1).clip(0)] for t in range(length + 1)]
            for t in range(length):
                end = min(t + n, length)
                transition = (stacks[t], t, rng.random(), stacks[end], end == length, end - t)
                buffer.add(*transition)
                naive.add(*transition)
                assert len(buffer) == len(naive)
                everything = np.arange(len(naive))
                assert all(map(torch.equal, buffer.batch(everything), naive.batch(everything), strict=True))


class Patch(gym.Env):
    """A bright patch on noise, left or right. The action for its side pays 5, and the other −5."""

    observation_space, action_space = gym.spaces.Box(0, 255, (84, 84), np.uint8), gym.spaces.Discrete(2)

    def show(self):
        self.side, frame = self.np_random.integers(2), self.np_random.integers(40, size=(84, 84), dtype=np.uint8)
        frame[20:60, 5 + 44 * self.side : 35 + 44 * self.side] = 255
        return frame

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.show(), {}

    def step(self, action):
        reward = 5.0 if action == self.side else -5.0
        return self.show(), reward, False, False, {}


@pytest.fixture
def patches(monkeypatch):
    env = gym.wrappers.TimeLimit(gym.wrappers.FrameStackObservation(Patch(), 4), 10)
    monkeypatch.setattr(atari, "make_env", lambda args: atari.with_pixels(args, env))


@each(DQNS)
def test_it_learns_from_pixels_with_clipped_rewards_and_reports_raw_scores(script, patches):
    settings = dict(total_timesteps=500, learning_starts=100, batch_size=16, buffer_size=1000, learning_rate=1e-3)
    args = atari.Args(algorithm=script.__name__, gamma=0, hidden_sizes=(32,), run_dir="run", **settings)
    result = atari.train(args)
    assert result["eval_return_mean"] == 50
    assert result["start_value"] == pytest.approx(1, abs=0.3)
    assert max(float(row["episode_return"]) for row in rows("run")) == 50


def test_a_transition_takes_one_frame_and_old_frames_are_freed(patches):
    args = atari.Args(algorithm="nstep_dqn", total_timesteps=8000, learning_starts=7999, buffer_size=3000)
    agent = atari.Agent(args, env := atari.make_env(args))
    list(atari.clipped_episodes(args, env, agent))
    assert agent.buffer.frames.count == 8000 + 800  # and one for each reset
    assert len(agent.buffer.frames.blocks) <= 5


def test_a_step_is_four_frames():
    env = atari.make_env(atari.Args())
    obs, before = env.reset(seed=0)
    assert env.step(0)[4]["episode_frame_number"] - before["episode_frame_number"] == 4
    assert (obs.shape, obs.dtype) == ((4, 84, 84), np.uint8) and obs.std() > 5


@pytest.mark.parametrize(("press_fire", "ends"), [(True, True), (False, False)])
def test_breakout_does_not_wait_for_fire(press_fire, ends):
    env = atari.make_env(atari.Args(env_id="ALE/Breakout-v5", press_fire=press_fire))
    env.reset(seed=0)
    assert any(env.step(0)[2] for _ in range(250)) == ends  # standing still, it loses all five lives


def test_a_seed_decides_the_episode_without_reloading_the_rom(monkeypatch):
    env = atari.make_env(atari.Args(env_id="ALE/Seaquest-v5"))
    monkeypatch.setattr(type(env.unwrapped), "load_game", lambda _: pytest.fail("the ROM was loaded again"))

    def frames(seed):
        return np.array([env.reset(seed=seed)[0], *(env.step(step % 7)[0] for step in range(80))])

    first, other, again = frames(1), frames(2), frames(1)
    assert np.array_equal(first, again) and not np.array_equal(first, other)


@pytest.mark.parametrize(("kwargs", "share"), [({}, 0.25), ({"repeat_action_probability": 0}, 0)])
def test_actions_stick_as_the_game_declares(kwargs, share, monkeypatch):
    env, taken = atari_env.preprocessed("ALE/Pong-v5", False, False, **kwargs), []
    env.reset(seed=0)
    step = env.unwrapped.step
    monkeypatch.setattr(env.unwrapped, "step", lambda action: taken.append(action) or step(action))
    for action in [2, 3] * 200:
        env.step(action)
    assert np.mean(np.array(taken[::4]) != [2, 3] * 200) == pytest.approx(share, abs=0.05)


def test_the_companion_resumes_and_plays_it():
    flags = dict(algorithm="per_dqn", total_timesteps=160, learning_starts=40, buffer_size=50, batch_size=4)
    flags |= dict(hidden_sizes=8, max_episode_steps=40, eval_episodes=1)
    command = [atari.__file__, *itertools.chain(*((f"--{name}", str(value)) for name, value in flags.items()))]
    stop_at(120, command)
    run([*command, "--run-dir", "run"])
    plain(*command)
    assert_equal_to_plain()
    assert score(Path("run"), 1)["start_value"] == score(Path("plain"), 1)["start_value"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (dict(n_step=5), "needs --algorithm nstep_dqn"),
        (dict(env_id="CartPole-v1"), "not an Atari game"),
        (dict(env_id="ALE/Pongg-v5"), "Did you mean"),
        (dict(buffer_size=10**10), "lower --buffer-size"),
    ],
)
def test_refusals(changes, message):
    with pytest.raises(atari.Refusal, match=message):
        atari.train(atari.Args(**changes))
    assert not Path("runs").exists()

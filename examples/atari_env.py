"""An Atari game with the usual preprocessing, whose episodes begin quickly and never wait for FIRE."""

from typing import Any

import ale_py
import gymnasium as gym
import numpy as np

gym.register_envs(ale_py)
FIRE = 1


class QuickReset(gym.Wrapper):
    """ALE loads the ROM again whenever `reset` has a seed. This restores a copy of the loaded game instead.

    The emulator's own generator is then the same in every episode, so all chance must come from `np_random`.
    """

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        env.reset(seed=0)
        self.emulator = env.get_wrapper_attr("ale")
        self.loaded = self.emulator.cloneState(include_rng=True)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple:
        if seed is not None:
            self.emulator.restoreState(self.loaded)
            self.unwrapped.np_random = np.random.default_rng(seed)
        return self.env.reset(options=options)


class PressFire(gym.Wrapper):
    """Breakout and its like serve the ball only on FIRE, at the start and after each lost life."""

    def reset(self, **kwargs: Any) -> tuple:
        self.env.reset(**kwargs)
        obs, *_, info = self.env.step(FIRE)
        self.lives = info["lives"]
        return obs, info

    def step(self, action: int) -> tuple:
        obs, reward, terminated, truncated, info = self.env.step(action)
        if info["lives"] < self.lives and not (terminated or truncated):
            obs, more, terminated, truncated, info = self.env.step(FIRE)
            reward = float(reward) + float(more)
        self.lives = info["lives"]
        return obs, reward, terminated, truncated, info


def preprocessed(env_id: str, press_fire: bool, reload_rom: bool, **kwargs: Any) -> gym.Env:
    # The preprocessing skips frames, so the game must not. It also reads the screen itself, so the game's own view is
    # wasted work, and the grey one is the cheapest that it accepts.
    kwargs = gym.spec(env_id).kwargs | kwargs | dict(frameskip=1, obs_type="grayscale")
    if reload_rom:
        env = gym.make(env_id, disable_env_checker=True, **kwargs)
    else:
        sticky = kwargs.pop("repeat_action_probability", 0.25)
        env = gym.make(env_id, disable_env_checker=True, repeat_action_probability=0.0, **kwargs)
        env = gym.wrappers.StickyAction(QuickReset(env), sticky)
    env = gym.wrappers.AtariPreprocessing(env, frame_skip=4)
    if press_fire and env.get_wrapper_attr("get_action_meanings")()[FIRE] == "FIRE":
        env = PressFire(env)
    return gym.wrappers.FrameStackObservation(env, 4)

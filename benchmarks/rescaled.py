"""CartPole and Pendulum in other units, none of which played a part in choosing the defaults."""

import gymnasium as gym
import numpy as np

REWARD_FACTORS = {"cartpole": 3600.0, "pendulum": 0.0007}


def rescaled(env_id: str, factors: list[float], offsets: list[float], reward_factor: float) -> gym.Env:
    space = gym.spaces.Box(-np.inf, np.inf, (len(factors),))
    env = gym.wrappers.TransformObservation(gym.make(env_id), lambda obs: np.float32(obs * factors + offsets), space)
    return gym.wrappers.TransformReward(env, lambda reward: float(reward) * reward_factor)


def cartpole() -> gym.Env:
    return rescaled("CartPole-v1", [1000, 0.0036, 57.3, 0.16], [2400, 0, 90, -7], REWARD_FACTORS["cartpole"])


def pendulum() -> gym.Env:
    return rescaled("Pendulum-v1", [0.003, 450, 9.55], [0.02, -2000, 273], REWARD_FACTORS["pendulum"])

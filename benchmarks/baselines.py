"""What others earn on the inventory example, on the episodes that score the scripts. scores.py calls these."""

import importlib
import time
from collections.abc import Callable
from typing import Any

import ddpg
import dqn

inventory = importlib.import_module("examples.inventory")  # mypy knows it by the name that the examples use


def stable_baselines3(algorithm: str, seed: int) -> dict[str, Any]:
    """With its defaults, for as many steps as our script's default."""
    import stable_baselines3 as sb3
    import torch

    torch.set_num_threads(1)
    env, started = inventory.Inventory(continuous=algorithm == "DDPG"), time.perf_counter()
    steps = (ddpg if algorithm == "DDPG" else dqn).Args.total_timesteps
    model = getattr(sb3, algorithm)("MultiInputPolicy", env, seed=seed, device="cpu").learn(steps)
    seconds = round(time.perf_counter() - started, 1)
    score = inventory.profit_of(lambda obs: env.items_per_action * model.predict(obs, deterministic=True)[0].item())
    return dict(script=f"SB3 {algorithm}", seed=seed, steps=steps, score=round(score, 2), seconds=seconds)


def rule(name: str) -> dict[str, Any]:
    score = inventory.best_level()[0] if name == "order-up-to rule" else inventory.random_profit()
    return dict(script=name, seed=0, steps=0, score=round(score, 2), seconds=0)


CALLS: list[tuple[Callable, *tuple[Any, ...]]] = [
    *((stable_baselines3, algorithm, seed) for algorithm in ("DQN", "DDPG") for seed in (1, 2, 3)),
    *((rule, name) for name in ("order-up-to rule", "random orders")),
]

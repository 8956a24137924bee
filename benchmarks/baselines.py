"""What others score, on the episodes that score the scripts."""

import importlib
import time
from types import SimpleNamespace
from typing import Any

import torch

from benchmarks.tasks import episodes
from plainrl.script import load, parse

inventory = importlib.import_module("examples.inventory")  # mypy knows it by the name that the examples use
RULES = {"order-up-to rule": lambda: inventory.best_level()[0], "random orders": inventory.random_profit}


def stable_baselines3(command: list[str], seed: int) -> dict[str, Any]:
    """With its defaults, on the environment and for the steps of a command of ours."""
    import stable_baselines3 as sb3

    torch.set_num_threads(1)
    path, args = parse(command)
    script, algorithm = load(path), "DDPG" if path.stem == "ddpg" else "DQN"
    env, started = script.make_env(args), time.perf_counter()
    model = getattr(sb3, algorithm)("MlpPolicy", env, seed=seed, device="cpu").learn(args.total_timesteps)
    seconds, args.eval_episodes = time.perf_counter() - started, episodes(args.env_id)
    agent = SimpleNamespace(act=lambda obs: model.predict(obs, deterministic=True)[0][()], value=lambda _: 0)
    row = dict(env_id=args.env_id, script=f"SB3 {algorithm}", seed=seed, steps=args.total_timesteps, seconds=seconds)
    return row | dict(score=script.evaluate(args, env, agent)["eval_return_mean"])


def rule(name: str) -> dict[str, Any]:
    return dict(env_id="examples.inventory:Inventory", script=name, seed=0, steps=0, score=RULES[name](), seconds=0)

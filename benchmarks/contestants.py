"""One timed run of one library, in a process of its own. speed.py starts these and reads the line that they print."""

import importlib
import json
import resource
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

BUFFER_SIZE, LEARNING_RATE = 100_000, 3e-4


class Work(NamedTuple):
    script: str
    env_id: str
    width: int
    batch_size: int
    train_frequency: int
    warm_up: int  # steps before the clock starts: past the first updates, and so past any compiling
    steps: int  # steps on the clock
    learning_starts: int = 1000
    device: str = "cpu"

    @property
    def wide(self) -> bool:
        return self.batch_size * self.width**2 >= 2**23 and self.device == "cpu"

    @property
    def atari(self) -> bool:
        return self.env_id.startswith("ALE/")


WORKS = {
    "cartpole": Work("dqn", "CartPole-v1", 120, 128, 10, 2000, 30_000),
    "pendulum": Work("ddpg", "Pendulum-v1", 64, 128, 1, 1200, 4000),
    "halfcheetah": Work("ddpg", "HalfCheetah-v5", 256, 256, 1, 2000, 1000),
    # Sizes that played no part in tuning the code.
    "acrobot": Work("dqn", "Acrobot-v1", 200, 32, 4, 2000, 8000),
    "hopper": Work("ddpg", "Hopper-v5", 96, 200, 2, 1400, 4000),
    "pong": Work("dqn", "ALE/Pong-v5", 512, 32, 4, 1200, 2000),
    "pong_filled": Work("dqn", "ALE/Pong-v5", 512, 32, 4, BUFFER_SIZE, 200, learning_starts=BUFFER_SIZE),
    "halfcheetah_gpu": Work("ddpg", "HalfCheetah-v5", 1024, 256, 1, 2000, 5000, device="cuda"),
    "pong_gpu": Work("dqn", "ALE/Pong-v5", 512, 32, 4, 2000, 8000, device="cuda"),
}


class Done(Exception):
    """The clock has what it needs."""


class Clock:
    """Told the step count as training goes, it times the stretch after the warm-up, and then ends the run."""

    def __init__(self, work: Work) -> None:
        self.work, self.start = work, (0, 0.0)

    def __call__(self, step: int) -> bool:
        if not self.start[0] and step >= self.work.warm_up:
            self.start = step, time.time()
        elif self.start[0] and step >= self.start[0] + self.work.steps:
            self.rate = (step - self.start[0]) / (time.time() - self.start[1])
            raise Done
        return True


def plainrl(work: Work, clock: Clock, script: str = "", **flags: Any) -> None:
    """Through `train`, so that writing metrics.csv is on the clock."""
    sys.path.append(str(Path(__file__).parents[1] / "examples"))
    module = importlib.import_module("atari" if work.atari else script or work.script)
    settings: dict[str, Any] = dict(env_id=work.env_id, hidden_sizes=(work.width, work.width), layer_norm=False)
    settings |= dict(normalize=False, device=work.device)
    settings |= dict(batch_size=work.batch_size, train_frequency=work.train_frequency, buffer_size=BUFFER_SIZE)
    settings |= dict(learning_starts=work.learning_starts, learning_rate=LEARNING_RATE)
    settings |= dict(total_timesteps=10**9, eval_frequency=10**9)
    if work.script == "dqn":
        settings |= dict(start_e=0.05, end_e=0.05, target_network_frequency=500)
    else:
        settings |= dict(actor_learning_rate=LEARNING_RATE, tau=0.005, exploration_noise=0.1, noise_reversion=1)
        settings |= dict(vary_noise=False)
    if work.atari:
        settings |= dict(hidden_sizes=(work.width,))
    full = flags.pop("full", False)
    with tempfile.TemporaryDirectory() as folder:
        args = module.Args(**settings | flags, run_dir=folder)
        agent = module.Agent(args, module.make_env(args))
        if full:
            fill(agent)
        module.train(args, agent, lambda: clock(agent.step))


def fill(agent: Any) -> None:
    """Fill the buffer, and any priorities, with random transitions."""
    import numpy as np

    buffer = agent.buffer
    for start in range(0, buffer.capacity, 10_000):
        for column in (buffer.columns[0], buffer.columns[2], buffer.columns[3]):
            block = column[start : start + 10_000]
            block[:] = agent.rng.normal(0, 0.1, block.shape)
        for column in (buffer.columns[1], *buffer.columns[4:]):
            column[start : start + 10_000] = 1
        if hasattr(buffer, "tree"):
            buffer.priority[start : start + 10_000] = priority = agent.rng.random(10_000) + 0.1
            buffer.tree.set(np.arange(start, start + 10_000), priority**0.5)
    buffer.added = buffer.capacity


def peer_model(library: str, script: str, env_id: str, noise: float = 0.1, device: str = "cpu", **settings: Any) -> Any:
    """Without the Monitor wrapper or any logging, which is the peers' fastest way to run."""
    import gymnasium as gym
    import numpy as np
    from stable_baselines3.common.noise import NormalActionNoise
    from stable_baselines3.common.vec_env import DummyVecEnv

    policy, make = "MlpPolicy", partial(gym.make, env_id, disable_env_checker=True)
    if env_id.startswith("ALE/"):  # the very environment that the example uses
        sys.path.append(str(Path(__file__).parents[1] / "examples"))
        atari = importlib.import_module("atari")
        policy, make = "CnnPolicy", partial(atari.make_env, atari.Args(env_id=env_id))
        settings |= dict(policy_kwargs={}, optimize_memory_usage=True)
        settings |= dict(replay_buffer_kwargs=dict(handle_timeout_termination=False))
    env = DummyVecEnv([make])
    if script == "ddpg":
        shape = env.action_space.shape or ()
        settings["action_noise"] = NormalActionNoise(np.zeros(shape), np.full(shape, noise))
    if library == "stable_baselines3":
        settings["policy_kwargs"] |= dict(optimizer_kwargs=dict(fused=True))
    return getattr(importlib.import_module(library), script.upper())(policy, env, device=device, **settings)


def with_onednn(function: Any, work: Work) -> Any:
    """Gives other torch code the faster matrix products of --compile, wherever --compile would use them."""
    from plainrl import compiled

    return compiled.with_onednn(function) if work.wide else function


def peer(work: Work, clock: Clock, library: str, onednn: bool = False) -> None:
    settings: dict[str, Any] = dict(policy_kwargs=dict(net_arch=[work.width] * 2), batch_size=work.batch_size)
    settings |= dict(train_freq=work.train_frequency, gradient_steps=1, buffer_size=BUFFER_SIZE)
    settings |= dict(learning_starts=work.learning_starts, learning_rate=LEARNING_RATE)
    if work.script == "dqn":
        settings |= dict(exploration_initial_eps=0.05, exploration_final_eps=0.05, target_update_interval=500)
    model = peer_model(library, work.script, work.env_id, device=work.device, **settings)
    if onednn:
        model.train = with_onednn(model.train, work)
    model.learn(10**9, callback=lambda *_: clock(model.num_timesteps), log_interval=None)


def matrix_products(work: Work) -> float:
    """Steps a second if the updates did their matrix products through torch, and nothing else took any time."""
    import gymnasium as gym
    import torch

    env = gym.make(work.env_id)
    obs, action = gym.spaces.flatdim(env.observation_space), gym.spaces.flatdim(env.action_space)
    products = []

    def network(first: int, last: int, forwards: int, input_grads: list[int]) -> None:
        for i, (n_in, n_out) in enumerate([(first, work.width), (work.width, work.width), (work.width, last)]):
            x, w, g = torch.randn(work.batch_size, n_in), torch.randn(n_in, n_out), torch.randn(work.batch_size, n_out)
            products.extend([(x, w)] * forwards + [(x.T, g)] + [(g, w.T)] * input_grads[i])

    network(obs, action, 2, [0, 1, 1])  # Q, or the actor
    if work.script == "ddpg":
        network(obs + action, 1, 3, [1, 2, 2])  # the critic, which the actor's gradient also crosses
    timed = [(a, b, a @ b) for a, b in products]
    update = with_onednn(lambda: [torch.mm(a, b, out=out) for a, b, out in timed], work)
    started, updates = time.time(), 0
    while time.time() < started + 1:
        update()
        updates += 1
    return updates * work.train_frequency / (time.time() - started)


def zoo(library: str, script: str) -> float:
    """Train with RL Zoo's tuned settings, and return the mean of ten evaluation episodes."""
    from stable_baselines3.common.evaluation import evaluate_policy

    settings: dict[str, Any]
    if script == "dqn":
        env_id, steps = "CartPole-v1", 50_000
        settings = dict(learning_rate=2.3e-3, batch_size=64, buffer_size=100_000, learning_starts=1000, train_freq=256)
        settings |= dict(target_update_interval=10, gradient_steps=128, policy_kwargs=dict(net_arch=[256, 256]))
        settings |= dict(exploration_fraction=0.16, exploration_final_eps=0.04)
    else:
        env_id, steps = "Pendulum-v1", 20_000
        settings = dict(learning_rate=1e-3, gamma=0.98, buffer_size=200_000, learning_starts=10_000)
        settings |= dict(policy_kwargs=dict(net_arch=[400, 300]))
    model = peer_model(library, script, env_id, seed=1, **settings).learn(steps, log_interval=None)
    mean: Any = evaluate_policy(model, model.get_env(), warn=False)[0]
    return float(mean)


def main(kind: str, work_name: str, options: dict[str, Any]) -> dict[str, float]:
    started, work = time.time(), WORKS[work_name]
    if kind == "zoo":
        return dict(score=zoo(options["library"], work.script))
    if kind == "products":
        return dict(rate=matrix_products(work))
    clock = Clock(work)
    try:
        (peer if kind == "peer" else plainrl)(work, clock, **options)
    except Done:
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        at_steady_pace = max(clock.start[0] - work.learning_starts, 0) / clock.rate
        return dict(rate=clock.rate, start_up=clock.start[1] - started - at_steady_pace, megabytes=megabytes)
    raise RuntimeError("the run ended before the clock did")


if __name__ == "__main__":
    print(json.dumps(main(sys.argv[1], sys.argv[2], json.loads(sys.argv[3]))))

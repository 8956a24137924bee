"""Any of the four DQNs on Atari, through their own loop. It needs the project: pip install -e ".[atari]"

    python examples/atari.py --env-id ALE/Pong-v5 --algorithm double_dqn

The script is not edited. `adapted` loads a private copy of it and replaces four names: the environment, the network,
the buffer, and `episodes`, to clip the rewards that it learns from.
"""

import importlib.util
import math
import signal
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import ale_py
import gymnasium as gym
import torch
import tyro
from torch import Tensor, nn

import dqn
import nstep_dqn
import per_dqn
from dqn import Refusal, require
from frame_buffer import FrameBuffer

gym.register_envs(ale_py)
SHAPE = (4, 84, 84)
OWN_FLAGS = {"n_step": "nstep_dqn", "alpha": "per_dqn", "beta": "per_dqn", "priority_epsilon": "per_dqn"}


class NatureCNN(nn.Module):
    """The network of Mnih et al. (2015). It takes MLP's arguments, and puts an MLP on top of its convolutions."""

    def __init__(self, sizes: list[int], layer_norm: bool) -> None:
        super().__init__()
        layers = [nn.Conv2d(4, 32, 8, stride=4), nn.Conv2d(32, 64, 4, stride=2), nn.Conv2d(64, 64, 3)]
        self.convolutions = nn.ModuleList(layers)
        self.head = dqn.MLP([7 * 7 * 64, *sizes[1:]], layer_norm)

    def forward(self, frames: Tensor) -> Tensor:
        x = frames.contiguous(memory_format=torch.channels_last) / 255  # the memory order that convolves fastest
        for convolution in self.convolutions:
            x = convolution(x).relu_()
        return self.head(x.permute(0, 2, 3, 1).flatten(1))


@dataclass
class Args(nstep_dqn.Args, per_dqn.Args):
    """Train one of the four DQNs on an Atari game."""

    algorithm: Literal["dqn", "double_dqn", "nstep_dqn", "per_dqn"] = "dqn"  # the script whose loop runs
    env_id: str = "ALE/Pong-v5"  # an Atari game
    max_episode_steps: int | None = None  # the time limit; by default the game's own, 27,000 steps
    total_timesteps: int = 10_000_000  # how many steps to train for, of four frames each
    learning_rate: float = 1e-4  # Adam's step size at the start; it falls linearly to 0
    gamma: float = 0.99  # the discount γ
    buffer_size: int = 1_000_000  # how many transitions the replay buffer holds, at up to 7 KB each
    batch_size: int = 32  # transitions in a minibatch
    learning_starts: int = 20_000  # steps before the first update
    target_network_frequency: int = 1_000  # C: steps between copies of θ to the target network
    end_e: float = 0.01  # ε at the end of its decay
    exploration_fraction: float = 0.1  # the share of the run over which ε decays
    hidden_sizes: tuple[int, ...] = (512,)  # the widths of the layers after the convolutions
    layer_norm: bool = False  # normalise those layers
    eval_frequency: int = 250_000  # steps between evaluations; there is also one at the end

    def __post_init__(self) -> None:
        per_dqn.Args.__post_init__(self)
        if self.algorithm == "nstep_dqn":
            nstep_dqn.Args.__post_init__(self)
        for name, owner in OWN_FLAGS.items():
            unchanged = getattr(self, name) == getattr(Args, name)
            require(unchanged or self.algorithm == owner, f"--{name.replace('_', '-')} needs --algorithm {owner}")


def make_env(args: Args) -> gym.Env:
    """Four stacked grey frames of 84 × 84, and the game's raw score as the reward."""
    kwargs = {name: dqn.literal(text) for name, text in args.env_kwargs.items()}
    try:
        require("ale_py" in str(gym.spec(args.env_id).entry_point), f"--env-id {args.env_id} is not an Atari game")
    except gym.error.Error as error:
        raise Refusal(f"--env-id {args.env_id}: {error}") from error
    # The wrapper skips frames, so the game must not. It also reads the screen itself, so the game's own view is
    # wasted work, and the grey one is the cheapest that it accepts.
    kwargs |= dict(frameskip=1, obs_type="grayscale")
    env = gym.make(args.env_id, disable_env_checker=True, **kwargs)
    env = gym.wrappers.FrameStackObservation(gym.wrappers.AtariPreprocessing(env, frame_skip=4), SHAPE[0])
    return gym.wrappers.TimeLimit(env, args.max_episode_steps or 27_000)


def clipped(episodes: Callable, args: Args, env: gym.Env, agent: Any) -> Iterator[dict[str, Any]]:
    """Learn from rewards clipped to ±1, and report the raw score."""
    raw = gym.wrappers.RecordEpisodeStatistics(env)
    for row in episodes(args, gym.wrappers.ClipReward(raw, -1, 1), agent):
        yield row | dict(episode_return=raw.return_queue[-1])


def adapted(args: Args) -> Any:
    spec = importlib.util.find_spec(args.algorithm)
    assert spec and spec.loader
    script: Any = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(script)
    script.make_env, script.MLP = make_env, NatureCNN
    script.ReplayBuffer = partial(FrameBuffer, script.ReplayBuffer, SHAPE)
    script.episodes = partial(clipped, script.episodes)
    script.SCRIPT, script.Refusal = Path(__file__).resolve(), Refusal
    script.require_memory(args.buffer_size * math.prod(SHAPE[1:]))
    return script


# With these names the example has a script's shape, so `plainrl run` and `plainrl play` work on it.


def Agent(args: Args, env: gym.Env) -> Any:
    return adapted(args).Agent(args, env)


def evaluate(args: Args, env: gym.Env, agent: Any) -> dict[str, Any]:
    return adapted(args).evaluate(args, env, agent)


def train(args: Args, *rest: Any) -> dict[str, Any]:
    return adapted(args).train(args, *rest)


if __name__ == "__main__":
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda number, _: sys.exit(128 + number))
    try:
        train(tyro.cli(Args))
    except (Refusal, FloatingPointError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, Refusal) else 1)

"""Any of the four DQNs on Atari, through their own loop. It needs the project: pip install -e ".[atari]"

    python examples/atari.py --env-id ALE/Pong-v5 --algorithm double_dqn

The script is not edited. Its `Agent` is given a network and a buffer for pixels, and its `train` an environment and a
loop that clips the rewards.
"""

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import gymnasium as gym
import torch
import tyro
from torch import Tensor, nn

import double_dqn
import dqn
import nstep_dqn
import per_dqn
from atari_env import preprocessed
from dqn import require
from frame_buffer import frame_buffer
from plainrl.script import refusals_of
from plainrl.terminal import as_command

SCRIPTS: dict[str, Any] = {script.__name__: script for script in (dqn, double_dqn, nstep_dqn, per_dqn)}
OWN_FLAGS = {"n_step": "nstep_dqn", "alpha": "per_dqn", "beta": "per_dqn", "priority_epsilon": "per_dqn"}


class NatureCNN(nn.Module):
    """The convolutions of Mnih et al. (2015), under the script's fully connected layers."""

    def __init__(self, n_actions: int, args: Args) -> None:
        super().__init__()
        layers = [nn.Conv2d(4, 32, 8, stride=4), nn.Conv2d(32, 64, 4, stride=2), nn.Conv2d(64, 64, 3)]
        self.convolutions = nn.ModuleList(layers)
        self.head = SCRIPTS[args.algorithm].mlp(7 * 7 * 64, n_actions, args)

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
    normalize: tyro.conf.Suppress[bool] = False  # pixels and clipped rewards have the same units in every game
    press_fire: bool = True  # press FIRE at the start and after each lost life, since some games wait for it
    reload_rom: bool = False  # load the game afresh for each episode, as Gymnasium does; this is slow
    eval_frequency: int = 250_000  # steps between evaluations; there is also one at the end

    def __post_init__(self) -> None:
        per_dqn.Args.__post_init__(self)
        if self.algorithm == "nstep_dqn":
            nstep_dqn.Args.__post_init__(self)
        for name, owner in OWN_FLAGS.items():
            unchanged = getattr(self, name) == getattr(Args, name)
            require(unchanged or self.algorithm == owner, f"--{name.replace('_', '-')} needs --algorithm {owner}")


# With these six names the example has a script's shape, so `plainrl run`, `play` and `export` work on it.

SCRIPT = (Path(__file__).resolve(), Path(__file__).read_bytes())
Refusal = tuple(script.Refusal for script in SCRIPTS.values())
evaluate = dqn.evaluate


def make_env(args: Args) -> gym.Env:
    """Four stacked grey frames of 84 × 84, and the game's raw score as the reward."""
    try:
        require("ale_py" in str(gym.spec(args.env_id).entry_point), f"--env-id {args.env_id} is not an Atari game")
    except gym.error.Error as error:
        raise dqn.Refusal(f"--env-id {args.env_id}: {error}") from error
    kwargs = {name: dqn.literal(text) for name, text in args.env_kwargs.items()}
    game = preprocessed(args.env_id, args.press_fire, args.reload_rom, **kwargs)
    return with_pixels(args, gym.wrappers.TimeLimit(game, args.max_episode_steps or 27_000))


def with_pixels(args: Args, env: gym.Env) -> gym.Env:
    """The script's Adapter, except that it leaves the frames as they are."""
    adapter: Any = SCRIPTS[args.algorithm].Adapter

    class Pixels(adapter):
        def observation(self, obs: Any) -> Any:
            return obs

    pixels = Pixels(args, env)
    pixels.observation_space = env.observation_space
    return pixels


def Agent(args: Args, env: gym.Env) -> Any:
    script, shape = SCRIPTS[args.algorithm], env.observation_space.shape or ()
    script.require_memory(args.buffer_size * math.prod(shape[1:]))
    torch.manual_seed(args.seed)
    network = NatureCNN(gym.spaces.flatdim(env.action_space), args)
    return script.Agent(args, env, network, frame_buffer(script.ReplayBuffer, args.buffer_size, shape, args.device))


def clipped_episodes(args: Args, env: gym.Env, agent: Any) -> Iterator[dict[str, Any]]:
    """Learn from rewards clipped to ±1, and report the raw score."""
    raw = gym.wrappers.RecordEpisodeStatistics(env)
    for row in SCRIPTS[args.algorithm].episodes(args, gym.wrappers.ClipReward(raw, -1, 1), agent):
        yield row | dict(episode_return=raw.return_queue[-1])


def train(args: Args, agent: Any = None, after_episode: Callable = lambda: None, env: gym.Env | None = None) -> dict:
    with ExitStack() as on_exit:
        env = env or on_exit.enter_context(make_env(args))
        agent = agent or Agent(args, env)
        return SCRIPTS[args.algorithm].train(args, agent, after_episode, env, clipped_episodes, SCRIPT)


if __name__ == "__main__":
    with as_command(), refusals_of(sys.modules[__name__]):
        train(tyro.cli(Args))

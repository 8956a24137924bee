# /// script
# requires-python = ">=3.14"
# dependencies = ["gymnasium>=1.1", "numpy>=2.3", "torch>=2.10", "tqdm", "tyro>=1", "wandb"]
# ///
"""n-step DQN: DQN, with n real rewards in the target before it bootstraps.

Paper: Hessel et al. (2018), "Rainbow", for its multi-step targets alone. As there, exploring actions go uncorrected.

    python nstep_dqn.py --env-id CartPole-v1

Departures from the DQN paper: a small fully connected network with LayerNorm, Adam with a learning rate that falls
linearly to 0, and rescaled observations and rewards (see Units) in place of clipping. A hat marks the target network.
"""

import ast
import copy
import csv
import importlib
import json
import math
import os
import random
import re
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from statistics import fmean, pstdev
from typing import Annotated, Any, NamedTuple

import gymnasium as gym
import numpy as np
import torch
import torch.nn.functional as F
import tyro
from gymnasium import spaces
from torch import Tensor, nn
from tqdm import tqdm


class Batch(NamedTuple):
    obs: Tensor  # s
    action: Tensor  # a
    reward: Tensor  # r⁽ⁿ⁾
    next_obs: Tensor  # s′, the state m steps after s
    terminated: Tensor  # 1 if nothing follows s′; 0 otherwise, also at a time limit
    steps: Tensor  # m, which is n except near an episode's end


def n_step_transition(window: list[tuple], next_obs: np.ndarray, terminated: bool, gamma: float) -> tuple:
    """Fold a window of consecutive (s, a, r) into one transition, from its first state to next_obs."""
    obs, action, _ = window[0]
    # [NSTEP-return]  r⁽ⁿ⁾ = Σ_{k=0}^{n−1} γᵏ r_{t+k+1}
    n_step_return = sum([gamma**k * reward for k, (_, _, reward) in enumerate(window)])
    return obs, action, n_step_return, next_obs, terminated, len(window)


@torch.no_grad()
def td_target(batch: Batch, q_target: QNetwork, gamma: float) -> Tensor:
    # [NSTEP-target]  y = r⁽ⁿ⁾ + γⁿ max_a Q̂(s_{t+n}, a; θ̂), or r⁽ⁿ⁾ alone after termination; a short window has γᵐ
    next_value = q_target(batch.next_obs).amax(dim=1)
    return batch.reward + gamma**batch.steps * (1 - batch.terminated) * next_value


def update(batch: Batch, q: QNetwork, q_target: QNetwork, optimizer: torch.optim.Optimizer, gamma: float) -> dict:
    """Take one gradient step on θ."""
    y = td_target(batch, q_target, gamma)
    value = q(batch.obs).gather(1, batch.action[:, None]).squeeze(1)  # Q(s, a; θ), at the action that was taken
    # [DQN-loss]  L(θ) = [y − Q(s, a; θ)]², averaged over the minibatch
    loss = F.mse_loss(value, y)
    optimizer.zero_grad()
    (loss / q.units.reward_size**2).backward()  # reward_size, a typical reward, frees the gradient of its units
    optimizer.step()
    return dict(loss=loss.detach(), mean_q=value.detach().mean())


def linear_schedule(start: float, end: float, step: int, duration: float) -> float:
    return end if step >= duration else start + (end - start) * step / duration


def mlp(inputs: int, outputs: int, args: Args) -> nn.Module:
    layers: list[nn.Module] = []
    for width in args.hidden_sizes:
        layers.append(nn.Linear(inputs, width))
        if args.layer_norm:
            layers.append(nn.LayerNorm(width, elementwise_affine=False))
        layers.append(nn.ReLU())
        inputs = width
    return nn.Sequential(*layers, nn.Linear(inputs, outputs))


class Units(nn.Module):
    """Running averages that bring observations and rewards near 1, in whatever units they are measured."""

    def __init__(self, obs_size: int, enabled: bool) -> None:
        super().__init__()
        self.enabled = enabled
        # An nn.Buffer is saved with the weights, but not trained.
        self.mean, self.variance = nn.Buffer(torch.zeros(obs_size)), nn.Buffer(torch.zeros(obs_size))
        self.reward_size = nn.Buffer(torch.tensor(1.0))
        self.batches, self.rewarded_batches = nn.Buffer(torch.tensor(0)), nn.Buffer(torch.tensor(0))

    def observe(self, batch: Batch) -> None:
        self.batches.add_(1)
        share = 1 / self.batches  # x.lerp_(y, share) moves x that share of the way to y
        self.mean.lerp_(batch.obs.mean(dim=0), share)
        self.variance.lerp_((batch.obs - self.mean).square().mean(dim=0), share)
        if self.rewarded_batches < 1000 and batch.reward.any():  # a later change of size would rescale every Q
            self.rewarded_batches.add_(1)
            self.reward_size.lerp_(batch.reward.square().mean().sqrt(), 1 / self.rewarded_batches)

    def standardize(self, obs: Tensor) -> Tensor:
        if not self.enabled:
            return obs
        deviation = self.variance.sqrt() + 1e-30  # a feature that has not varied yet gives 0, or else ±5
        return ((obs - self.mean) / deviation).clamp(-5, 5)


class QNetwork(nn.Module):
    """Q(s, a; θ) for every action, in the environment's units."""

    def __init__(self, network: nn.Module, units: Units) -> None:
        super().__init__()
        self.network, self.units = network, units

    def forward(self, obs: Tensor) -> Tensor:
        return self.network(self.units.standardize(obs)) * self.units.reward_size


class ReplayBuffer:
    """The latest `capacity` transitions, in one array for each field of Batch."""

    def __init__(self, capacity: int, obs: np.ndarray, action: np.ndarray, device: str) -> None:
        number = np.array(0, np.float32)
        example = [obs, action, number, obs, number, number]  # one transition, for its shapes and dtypes
        require_memory(capacity * sum(part.nbytes for part in example))
        self.columns = [np.zeros((capacity, *part.shape), part.dtype) for part in example]
        self.capacity, self.device, self.added = capacity, torch.device(device), 0

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def add(self, *transition: Any) -> None:
        index = self.added % self.capacity  # once the buffer is full, that of the oldest transition
        for column, value in zip(self.columns, transition, strict=True):
            column[index] = value
        self.added += 1

    def batch(self, indices: np.ndarray) -> Batch:
        return Batch(*[torch.from_numpy(column.take(indices, axis=0)).to(self.device) for column in self.columns])

    def sample(self, size: int, rng: np.random.Generator) -> Batch:
        return self.batch(rng.integers(len(self), size=size))


@dataclass
class Args:
    """Train an agent on a Gymnasium environment with discrete actions."""

    env_id: str = "CartPole-v1"  # a Gymnasium id, or module:name for your own id, class or function
    env_kwargs: Pairs = field(default_factory=dict)  # arguments of the environment, as in: is_slippery False
    max_episode_steps: int | None = None  # the time limit; by default the environment's own, or else 30000
    seed: int = 1  # decides the first weights, the exploration, the minibatches and the episodes
    total_timesteps: int = 50_000  # how many environment steps to train for, as in: 1000000
    learning_rate: float = 3e-3  # Adam's step size at the start; it falls linearly to 0
    gamma: float = 0.985  # the discount γ
    n_step: int = 3  # n: real rewards in each target; 1 is plain DQN
    buffer_size: int = 20_000  # how many transitions the replay buffer holds, as in: 1000000
    batch_size: int = 128  # transitions in a minibatch
    learning_starts: int = 1_000  # steps before the first update
    train_frequency: int = 4  # steps between updates
    target_network_frequency: int = 72  # C: steps between copies of θ to the target network
    start_e: float = 1.0  # the exploration rate ε at the start
    end_e: float = 0.02  # ε at the end of its decay
    exploration_fraction: float = 0.25  # the share of the run over which ε decays
    hidden_sizes: tuple[int, ...] = (64, 64)  # the widths of the hidden layers, as in: 256 256
    layer_norm: bool = True  # normalise each hidden layer, which steadies learning
    normalize: bool = True  # learn alike in any units of the observations and rewards
    device: str = "cpu"  # where the networks run, such as cpu or cuda
    compile: bool = False  # slower to start, then faster; needs the plainrl package and a C++ compiler
    run_dir: str | None = None  # the run's folder; by default a new one under runs/
    eval_episodes: int = 10  # episodes in each evaluation of the policy without exploration
    eval_frequency: int = 10_000  # steps between evaluations; there is also one at the end
    track: bool = False  # also log to Weights & Biases
    wandb_project_name: str = "plainrl"  # the W&B project
    wandb_entity: str | None = None  # the W&B team or user; by default your own

    def __post_init__(self) -> None:
        require_range(self, 0, 1, "gamma start_e end_e exploration_fraction")
        require_range(self, 1e-30, 1, "learning_rate")
        require_range(self, 0, 2**63, "seed learning_starts")
        require_range(self, 1, math.inf, "total_timesteps buffer_size batch_size hidden_sizes train_frequency")
        require_range(self, 1, math.inf, "target_network_frequency max_episode_steps eval_episodes eval_frequency")
        learns = self.total_timesteps // self.train_frequency > self.learning_starts // self.train_frequency
        require(learns, "no update fits in: raise --total-timesteps, or lower --learning-starts or --train-frequency")
        require_range(self, 1, math.inf, "n_step")
        require(self.n_step <= self.learning_starts + 1, "--n-step must fit into the steps before --learning-starts")


class Agent:
    """All that changes in training. Between two episodes it is the whole state of a run."""

    def __init__(self, args: Args, env: gym.Env, network: nn.Module | None = None, buffer: Any = None) -> None:
        torch.manual_seed(args.seed)
        self.rng = np.random.default_rng(args.seed)
        self.device = torch.device(args.device)
        obs_size, self.n_actions = spaces.flatdim(env.observation_space), spaces.flatdim(env.action_space)
        if network is None:
            network = mlp(obs_size, self.n_actions, args)
        if buffer is None:
            buffer = ReplayBuffer(args.buffer_size, np.zeros(obs_size, np.float32), np.array(0), args.device)
        self.buffer, self.units = buffer, Units(obs_size, args.normalize)
        self.q = QNetwork(network, self.units).to(self.device)
        self.q_target = copy.deepcopy(self.q)
        self.q_target.units = self.units  # both networks share them
        self.optimizer = torch.optim.Adam(self.q.parameters(), lr=args.learning_rate, fused=True)
        self.model = self.q  # what model.pt holds
        self.step, self.updates, self.seconds = 0, 0, 0.0
        self.best: tuple = (-math.inf, 0, None)  # the return, step and weights of the best evaluation

    def policy(self, obs: Tensor) -> Tensor:
        """The greedy action, argmax_a Q(s, a; θ), for a batch of states."""
        return self.q(obs).argmax(dim=1)

    def act(self, obs: np.ndarray) -> int:
        with torch.no_grad():
            return int(self.policy(torch.as_tensor(obs[None], device=self.device)))

    def value(self, obs: np.ndarray) -> float:
        """The return that the agent expects, max_a Q(s, a; θ)."""
        return self.q(torch.as_tensor(obs[None], device=self.device)).max().item()


def episodes(args: Args, env: gym.Env, agent: Agent) -> Iterator[dict[str, Any]]:
    """Train the agent, and yield a row of metrics after each episode."""
    buffer, rng, total = agent.buffer, agent.rng, args.total_timesteps
    learn, act = compiled(agent) if args.compile else (update, agent.act)  # the same two functions either way
    while agent.step < total:
        obs, _ = env.reset(seed=int(rng.integers(10**6, 10**9)))  # lower seeds are kept for evaluation
        rewards, loss, mean_q, done = [], None, None, False
        window: list[tuple] = []  # the latest steps, which still wait for their n rewards
        while not done and agent.step < total:
            epsilon = linear_schedule(args.start_e, args.end_e, agent.step, args.exploration_fraction * total)
            for group in agent.optimizer.param_groups:
                first_lr = group.setdefault("initial_lr", group["lr"])  # the rate that the optimizer was given
                group["lr"] = linear_schedule(first_lr, 0.0, agent.step, total)
            agent.step += 1

            # [DQN-act]  a is random with probability ε, else argmax_a Q(s, a; θ)
            action = int(rng.integers(agent.n_actions)) if rng.random() < epsilon else act(obs)
            next_obs, reward, terminated, truncated, _ = env.step(action)
            window.append((obs, action, reward))
            # Store the oldest step once it has its n rewards, and at an episode's end all that still wait.
            while len(window) == args.n_step or (window and (terminated or truncated)):
                buffer.add(*n_step_transition(window, next_obs, terminated, args.gamma))
                window.pop(0)
            obs, done = next_obs, terminated or truncated
            rewards.append(float(reward))

            if agent.step > args.learning_starts and agent.step % args.train_frequency == 0:
                batch = buffer.sample(args.batch_size, rng)
                if args.normalize:
                    agent.units.observe(batch)
                stats = learn(batch, agent.q, agent.q_target, agent.optimizer, args.gamma)
                loss, mean_q = finite("loss", stats["loss"].item()), stats["mean_q"].item()
                agent.updates += 1

            if agent.step % args.target_network_frequency == 0:
                # [DQN-sync]  θ̂ ← θ every C steps
                agent.q_target.load_state_dict(agent.q.state_dict())
        if done:
            lr = agent.optimizer.param_groups[0]["lr"]
            row = dict(timestep=agent.step, episode_return=sum(rewards), episode_length=len(rewards))
            yield row | dict(loss=loss, mean_q=mean_q, learning_rate=lr, epsilon=epsilon)


# The algorithm ends here. What follows is plumbing: checks, the environment, evaluation and the run's folder.

FILE = Path(globals().get("__file__", "notebook")).resolve()
SCRIPT = (FILE, FILE.read_bytes() if FILE.is_file() else b"")  # read now, since the file may be edited meanwhile
LONGEST_EPISODE = 30_000  # for an environment that has no time limit


class Refusal(ValueError):
    """The run cannot begin as asked."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise Refusal(message)


def require_range(args: Args, low: float, high: float, names: str) -> None:
    for name in names.split():
        value = getattr(args, name)
        fits = value is None or all(low <= number <= high for number in np.ravel(value))
        require(fits, f"--{name.replace('_', '-')} must be from {low} to {high}, not {value}")


def require_memory(size: int) -> None:
    limit = 0.75 * os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if os.name == "posix" else math.inf
    problem = f"the replay buffer needs {size / 1e9:.1f} GB, over ¾ of this machine's memory"
    require(size <= limit, f"{problem}: lower --buffer-size, or for pixels see examples/atari.py")


def finite(name: str, value: float) -> float:
    if not math.isfinite(value):
        raise FloatingPointError(f"the {name} is {value}")
    return value


def compiled(agent: Agent) -> tuple[Callable, Callable]:
    """Faster versions of `update` and `agent.act`."""
    try:
        return importlib.import_module("plainrl.compiled").speed_up(update, agent)
    except ImportError as error:
        raise Refusal(f"--compile needs the plainrl package and a C++ compiler: {error}") from error


def merged(pairs: Annotated[list[dict[str, str]], tyro.conf.UseAppendAction, tyro.conf.arg(name="")] = []) -> dict:
    return {name: text for some in pairs for name, text in some.items()}


Pairs = Annotated[dict[str, Any], tyro.conf.arg(constructor=merged)]  # a flag that may be given more than once


def literal(text: str) -> Any:
    """The number, list, truth value or None that the text spells, or else the text."""
    ambiguous = re.fullmatch(r"yes|no|on|off|[-+\d.]+(,[-+\d. ]+)+", text.lower())
    require(not ambiguous, f"--env-kwargs {text} is ambiguous: write True, False, 10000, [1, 2] or \"'text'\"")
    try:
        return ast.literal_eval(text)
    except ValueError, SyntaxError:
        return {"true": True, "false": False, "none": None}.get(text.lower(), text)


def seed_globals(seed: int) -> None:
    """Many environments draw from these two generators."""
    random.seed(seed)
    np.random.seed(seed % 2**32)


def flatten(space: gym.Space, obs: Any) -> np.ndarray:
    """The observation as a new float32 vector, in which discrete parts are one-hot."""
    if isinstance(space, spaces.Box | spaces.MultiBinary) and np.asarray(obs).size == math.prod(space.shape):
        return np.asarray(obs).astype(np.float32).ravel()
    if isinstance(space, spaces.Dict):
        return np.concatenate([flatten(space[key], obs[key]) for key in space])
    if isinstance(space, spaces.Tuple):
        return np.concatenate([flatten(part, value) for part, value in zip(space, obs, strict=True)])
    if obs not in space and np.all(np.asarray(obs) % 1 == 0):  # whole numbers, perhaps in a list or a tensor
        obs = np.asarray(obs, space.dtype).squeeze()
    if obs not in space:
        raise ValueError(f"the observation {obs} does not fit its space, {space}")
    return np.asarray(spaces.flatten(space, obs), np.float32)


def adapt_actions(env: gym.Env) -> gym.Env:
    """Number the actions from 0."""
    space = env.action_space
    if not isinstance(space, spaces.Discrete):
        raise Refusal(f"{FILE.name} needs Discrete actions, not {space}: use ddpg.py for a Box, or a wrapper")
    start = int(space.start)
    return gym.wrappers.TransformAction(env, lambda action: action + start, spaces.Discrete(space.n))


class Adapter(gym.Wrapper):
    """Any environment as the agent needs it: with vectors for observations, finite numbers, and a time limit."""

    def __init__(self, args: Args, env: gym.Env) -> None:
        own_limit = getattr(env.spec, "max_episode_steps", None)
        limit = args.max_episode_steps or own_limit or LONGEST_EPISODE
        require(limit <= (own_limit or limit), f"--max-episode-steps cannot lift the limit of {own_limit} inside {env}")
        super().__init__(adapt_actions(gym.wrappers.TimeLimit(gym.wrappers.PassiveEnvChecker(env), limit)))
        require(not (args.normalize and env.has_wrapper_attr("obs_rms")), "NormalizeObservation is not needed: drop it")
        self.raw_space = env.observation_space
        try:
            self.observation_space = spaces.Box(-np.inf, np.inf, (spaces.flatdim(self.raw_space),))
        except ValueError, NotImplementedError:
            raise Refusal(f"{self.raw_space} has no fixed size: add a wrapper that picks out the numbers") from None

    def observation(self, obs: Any) -> np.ndarray:
        vector = flatten(self.raw_space, obs)
        finite("observation", vector.dot(vector))  # the quickest way to check every entry
        return vector

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple:
        if seed is not None:
            seed_globals(seed)
        obs, info = self.env.reset(seed=seed, options=options)
        return self.observation(obs), info

    def step(self, action: Any) -> tuple:
        obs, reward, terminated, truncated, info = self.env.step(action)
        reward = finite("reward", float(np.asarray(reward).item()))
        return self.observation(obs), reward, bool(terminated), bool(truncated), info


def make_env(args: Args) -> gym.Env:
    kwargs = {name: literal(value) if isinstance(value, str) else value for name, value in args.env_kwargs.items()}
    module, _, name = args.env_id.rpartition(":")
    if module:
        sys.path.append(os.getcwd())  # where the user's module may lie
    seed_globals(args.seed)
    try:
        maker = getattr(importlib.import_module(module), name, None) if module else None
        env = maker(**kwargs) if maker else gym.make(args.env_id, args.max_episode_steps, **kwargs)
    except (gym.error.Error, ImportError) as error:
        raise Refusal(f"--env-id {args.env_id}: {error}") from error
    return Adapter(args, env)


def evaluate(args: Args, env: gym.Env, agent: Agent) -> dict[str, Any]:
    """Score the policy without exploration, always on the same episodes."""
    returns, start_values, start_returns = [], [], []
    for seed in range(args.eval_episodes):
        obs, _ = env.reset(seed=seed)
        start_values.append(agent.value(obs))
        rewards, done = [], False
        while not done:
            obs, reward, terminated, truncated, _ = env.step(agent.act(obs))
            rewards.append(float(reward))
            done = terminated or truncated
        returns.append(sum(rewards))
        start_returns.append(sum(args.gamma**t * reward for t, reward in enumerate(rewards)))
        if len(rewards) == LONGEST_EPISODE and not args.max_episode_steps:
            gym.logger.warn(f"an episode was cut at {len(rewards)} steps, and evaluation too: set --max-episode-steps")
            break
    result = dict(eval_returns=returns, eval_return_mean=fmean(returns), eval_return_std=pstdev(returns))
    return result | dict(start_value=fmean(start_values), start_return=fmean(start_returns))


class Log:
    """The run's folder, its progress bar, and W&B."""

    def __init__(self, args: Args, agent: Agent, script: tuple[Path, bytes], on_exit: ExitStack) -> None:
        path, source = script
        name = f"{path.stem}_{args.env_id}_{args.seed}_{time.strftime('%Y%m%d-%H%M%S')}_{os.urandom(3).hex()}"
        folder = Path(args.run_dir or "runs/" + re.sub(r"[^\w.-]", "-", name)).expanduser()
        files = ("config.json", "script.py", "metrics.csv", "model.pt", "best.pt", "result.json")
        taken = any((folder / file).exists() for file in files)
        require(agent.step > 0 or not taken, f"--run-dir {folder} already holds a run: choose another folder")
        self.agent, self.folder, self.wandb = agent, folder, None
        if args.track:
            import wandb

            self.wandb = wandb.init(args.wandb_entity, args.wandb_project_name, name=folder.name, config=asdict(args))
            self.wandb.define_metric("*", step_metric="timestep")
            on_exit.callback(lambda: wandb.finish(exit_code=0 if (folder / "result.json").exists() else 1))
        if not taken:
            folder.mkdir(parents=True, exist_ok=True)
            with open(folder / "config.json", "x") as file:
                json.dump(dict(script=str(path), args=asdict(args), network=agent.model), file, indent=2, default=str)
            if source:
                (folder / "script.py").write_bytes(source)
        self.metrics = on_exit.enter_context(open(folder / "metrics.csv", "a", buffering=1, newline=""))
        self.bar = on_exit.enter_context(
            tqdm(total=args.total_timesteps, initial=agent.step, unit="step", disable=None)
        )
        self.started = time.perf_counter() - agent.seconds

    def save(self, score: float = -math.inf) -> None:
        weights = {name: weight.to("cpu", copy=True) for name, weight in self.agent.model.state_dict().items()}
        finite("sum of the weights", sum(weight.sum().item() for weight in weights.values()))
        if score >= self.agent.best[0]:
            self.agent.best = (score, self.agent.step, weights)
        for name, content in {"model.pt": weights, "best.pt": self.agent.best[2]}.items():
            torch.save(content, self.folder / "weights.tmp")
            os.replace(self.folder / "weights.tmp", self.folder / name)  # so that no file is ever half written

    def episode(self, row: dict[str, Any], scores: dict[str, Any]) -> None:
        if scores:
            self.save(scores["eval_return_mean"])
        self.agent.seconds = time.perf_counter() - self.started
        row = dict.fromkeys(["timestep", "episode_return", "episode_length", "seconds"]) | row  # the columns' order
        row["seconds"] = round(self.agent.seconds, 3)
        row |= {key: scores.get(key) for key in ("eval_return_mean", "start_value", "start_return")}
        csv.writer(self.metrics).writerows([row.values()] if self.metrics.tell() else [row.keys(), row.values()])
        if self.wandb and (scores or self.wandb.step < 100 + 10 * self.agent.seconds):  # ten rows a second at most
            self.wandb.log({key: value for key, value in row.items() if value is not None})
        self.bar.set_postfix_str(f"return {row['episode_return']:.5g}", refresh=False)
        self.bar.update(row["episode_length"])

    def finish(self, scores: dict[str, Any]) -> dict[str, Any]:
        self.save(scores["eval_return_mean"])
        agent = self.agent
        result = dict(timesteps=agent.step, updates=agent.updates, train_seconds=time.perf_counter() - self.started)
        result |= scores | dict(best_return_mean=agent.best[0], best_timestep=agent.best[1])
        (self.folder / "result.tmp").write_text(json.dumps(result, indent=2))
        os.replace(self.folder / "result.tmp", self.folder / "result.json")
        if self.wandb:
            self.wandb.summary.update(result)
        self.bar.update(agent.step - self.bar.n)
        return result


def train(
    args: Args,
    agent: Agent | None = None,
    after_episode: Callable[[], None] = lambda: None,
    env: gym.Env | None = None,
    loop: Callable = episodes,
    script: tuple[Path, bytes] = SCRIPT,
) -> dict[str, Any]:
    """Train, write the run's folder and return the result. An agent that is in mid-run carries on in its folder."""
    if "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(1)  # small networks gain nothing from more, and parallel runs would fight over them
    with ExitStack() as on_exit:
        if env is None:
            env = on_exit.enter_context(make_env(args))
        elif not isinstance(env, Adapter):
            args, env = replace(args, env_id=str(env.unwrapped)), Adapter(args, env)
        agent = agent or Agent(args, env)
        env.reset(seed=0)  # if this or the compiler fails, let it be before there is a folder
        if args.compile:
            compiled(agent)
        log = Log(args, agent, script, on_exit)
        try:
            for row in loop(args, env, agent):
                due = agent.step % args.eval_frequency < row["episode_length"]  # the episode passed a multiple
                log.episode(row, evaluate(args, env, agent) if due else {})
                after_episode()
            result = log.finish(evaluate(args, env, agent))
        except FloatingPointError as error:
            raise FloatingPointError(f"stopped at step {agent.step}: {error}") from error
        except BaseException:  # Ctrl-C, SIGTERM or a crash of the environment
            log.save()
            raise
    mean, count = result["eval_return_mean"], len(result["eval_returns"])
    print(f"mean return {mean:.6g} over {count} episodes; the run is in {log.folder}")
    return result


if __name__ == "__main__":
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every encoding has γ
    stops = [signal.SIGINT, signal.SIGTERM]
    if os.name == "posix" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # unless under nohup
        stops.append(signal.SIGHUP)
    handlers = {stop: signal.signal(stop, lambda number, _: sys.exit(128 + number)) for stop in stops}
    try:
        train(tyro.cli(Args))
    except (Refusal, FloatingPointError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, Refusal) else 1)
    finally:
        for stop, handler in handlers.items():
            signal.signal(stop, handler)

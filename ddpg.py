# /// script
# requires-python = ">=3.11"
# dependencies = ["gymnasium>=1.4", "numpy>=2", "torch>=2.13", "tqdm", "tyro>=1", "wandb"]
# ///
"""DDPG: DQN for continuous actions, where an actor μ learns to do the maximising over actions.

Paper: Lillicrap et al. (2016), "Continuous control with deep reinforcement learning".

    python ddpg.py --env-id Pendulum-v1

Departures from the paper: small networks with optional LayerNorm in place of batch normalisation, the action entering
the critic at its first layer, learning rates that fall linearly to 0, and no weight decay. Hats mark target networks.
"""

from __future__ import annotations

import ast
import copy
import csv
import json
import math
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import fmean, pstdev
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import torch
import torch.nn.functional as F
import tyro
from torch import Tensor, nn
from torch.optim.adam import adam
from tqdm import tqdm


class Batch(NamedTuple):
    obs: Tensor  # s
    action: Tensor  # a, scaled to [−1, 1]
    reward: Tensor  # r
    next_obs: Tensor  # s′
    terminated: Tensor  # 1 if nothing follows s′; 0 otherwise, also at a time limit


@torch.no_grad()
def td_target(batch: Batch, target: ActorCritic, gamma: float) -> Tensor:
    # [DDPG-target]  y = r + γ Q̂(s′, μ̂(s′; θ̂); φ̂), or r alone after termination
    next_value = target.q(batch.next_obs, target.mu(batch.next_obs))
    return batch.reward + gamma * (1 - batch.terminated) * next_value


def update(
    batch: Batch, model: ActorCritic, target: ActorCritic, optimizers: list[Adam], gamma: float, tau: float, lr: Tensor
) -> tuple[Tensor, ...]:
    """Take one gradient step on the critic's φ, then one on the actor's θ. Return the critic's loss and the mean Q."""
    critic_optimizer, actor_optimizer = optimizers  # lr holds their two learning rates, in this order
    y = td_target(batch, target, gamma)
    value = model.q(batch.obs, batch.action)  # Q(s, a; φ), at the stored action
    # [DDPG-critic]  L(φ) = 1/B Σ_i (y_i − Q(s_i, a_i; φ))²
    loss = F.mse_loss(value, y)
    critic_optimizer.descend(loss, lr[0])

    # [DDPG-actor]  ∇_θ J ≈ 1/B Σ_i ∇_a Q(s_i, a; φ)|_{a=μ(s_i; θ)} ∇_θ μ(s_i; θ); autograd applies this chain rule
    objective = model.q(batch.obs, model.mu(batch.obs)).mean()
    actor_optimizer.descend(-objective, lr[1])  # gradient ascent, by descending the negative

    with torch.no_grad():
        # [DDPG-soft]  φ̂ ← τφ + (1−τ)φ̂ and θ̂ ← τθ + (1−τ)θ̂
        torch._foreach_lerp_(target.tensors, model.tensors, tau)  # target += τ (online − target), for each tensor
    return loss.detach(), value.detach().mean()


def next_noise(noise: np.ndarray, kappa: float, sigma: float, rng: np.random.Generator) -> np.ndarray:
    # 𝒩_t = (1−κ) 𝒩_{t−1} + σ ξ_t, with ξ standard normal
    return (1 - kappa) * noise + rng.normal(0, sigma, noise.shape)


def linear_schedule(start: float, end: float, step: int, duration: float) -> float:
    return end if step >= duration else start + (end - start) * step / duration


class MLP(nn.Module):
    """Linear layers with LayerNorm and ReLU between them. Any nn.Module would do; bare weights are faster to call."""

    def __init__(self, sizes: list[int], layer_norm: bool) -> None:
        super().__init__()
        initial = [nn.Linear(sizes[i], sizes[i + 1]) for i in range(len(sizes) - 1)]
        self.weights = nn.ParameterList(layer.weight.T.contiguous() for layer in initial)
        self.biases = nn.ParameterList(layer.bias for layer in initial)
        self.layers, self.layer_norm = list(zip(self.weights, self.biases, strict=True)), layer_norm

    def forward(self, x: Tensor) -> Tensor:
        for i, (weight, bias) in enumerate(self.layers):
            if i > 0:
                x = (F.layer_norm(x, x.shape[1:]) if self.layer_norm else x).relu_()
            x = torch.addmm(bias, x, weight)  # x @ weight + bias
        return x


class ActorCritic(nn.Module):
    """The actor μ(s; θ) and the critic Q(s, a; φ)."""

    def __init__(self, obs_size: int, action_size: int, hidden_sizes: tuple[int, ...], layer_norm: bool) -> None:
        super().__init__()
        self.actor = MLP([obs_size, *hidden_sizes, action_size], layer_norm)
        self.critic = MLP([obs_size + action_size, *hidden_sizes, 1], layer_norm)
        self.tensors: list[Tensor] = []  # θ, φ and any running statistics, listed once they are on their device

    def mu(self, obs: Tensor) -> Tensor:
        return self.actor(obs).tanh()

    def q(self, obs: Tensor, action: Tensor) -> Tensor:
        return self.critic(torch.cat([obs, action], dim=1)).squeeze(1)


class ReplayBuffer:
    """The latest `capacity` transitions, in one array for each field of Batch."""

    def __init__(self, capacity: int, device: str, **dtypes: Any) -> None:
        require_memory(capacity * sum(np.dtype(dtype).itemsize for dtype in dtypes.values()))
        self.columns = [np.zeros(capacity, dtypes[name]) for name in Batch._fields]
        self.capacity, self.device, self.added = capacity, torch.device(device), 0

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def add(self, *transition: Any) -> int:
        """Store a transition, over the oldest one if the buffer is full. Return its index."""
        index = self.added % self.capacity
        for column, value in zip(self.columns, transition, strict=True):
            column[index] = value
        self.added += 1
        return index

    def batch(self, indices: np.ndarray) -> Batch:
        return Batch(*[torch.from_numpy(column.take(indices, axis=0)).to(self.device) for column in self.columns])


@dataclass
class Args:
    """Train an agent on a Gymnasium environment with continuous actions."""

    env_id: str = "Pendulum-v1"  # a Gymnasium id, or module:Name-v0 for your own environment
    env_kwargs: dict[str, str] = field(default_factory=dict)  # arguments of the environment, as in: g 9.81
    max_episode_steps: int | None = None  # the time limit; by default the environment's own, or else 1000
    seed: int = 1  # decides the first weights, the exploration, the minibatches and the episodes
    total_timesteps: int = 12_000  # how many environment steps to train for
    learning_rate: float = 5e-3  # the critic's Adam step size at the start; it falls linearly to 0
    actor_learning_rate: float = 1e-3  # the same for the actor
    gamma: float = 0.98  # the discount γ
    buffer_size: int = 1_000_000  # how many transitions the replay buffer holds
    batch_size: int = 128  # transitions in a minibatch
    learning_starts: int = 1_000  # steps before the first update
    train_frequency: int = 1  # steps between updates
    tau: float = 0.01  # τ: how far the target networks move towards the online ones after each update
    exploration_noise: float = 0.4  # σ: the size of each push on the noise, in half-ranges of the action
    noise_reversion: float = 0.15  # κ: the pull of the noise towards 0; 1 makes it white
    hidden_sizes: tuple[int, ...] = (64, 64)  # the widths of the hidden layers
    layer_norm: bool = False  # normalise each hidden layer, which steadies learning on harder tasks
    device: str = "cpu"  # where the networks run, such as cpu or cuda
    compile: bool = False  # run the update as one compiled graph: slower to start, then faster; needs a C++ compiler
    run_dir: str | None = None  # the run's folder; by default a new one under runs/
    eval_episodes: int = 10  # episodes in each evaluation of the policy without exploration
    eval_frequency: int = 4_000  # steps between evaluations; there is also one at the end
    track: bool = False  # also log to Weights & Biases
    wandb_project_name: str = "plainrl"  # the W&B project
    wandb_entity: str | None = None  # the W&B team or user; by default your own

    def __post_init__(self) -> None:
        require_range(self, 0, 1, "gamma noise_reversion")
        require_range(self, 0, 100, "exploration_noise")
        require_range(self, 1e-30, 1, "learning_rate actor_learning_rate tau")
        require_range(self, 0, 2**63, "seed learning_starts")
        require_range(self, 1, math.inf, "total_timesteps buffer_size batch_size hidden_sizes train_frequency")
        require_range(self, 1, math.inf, "max_episode_steps eval_episodes eval_frequency")
        learns = self.total_timesteps // self.train_frequency > self.learning_starts // self.train_frequency
        require(learns, "no update fits in: raise --total-timesteps, or lower --learning-starts or --train-frequency")


class Agent:
    """All that changes in training. Between two episodes it is the whole state of a run."""

    def __init__(self, args: Args, env: gym.Env) -> None:
        torch.manual_seed(args.seed)
        self.rng = np.random.default_rng(args.seed)
        self.device = torch.device(args.device)
        obs_size, self.action_size = gym.spaces.flatdim(env.observation_space), gym.spaces.flatdim(env.action_space)
        self.model = ActorCritic(obs_size, self.action_size, args.hidden_sizes, args.layer_norm).to(self.device)
        self.model.tensors = [t for t in self.model.state_dict(keep_vars=True).values() if t.is_floating_point()]
        self.target = copy.deepcopy(self.model)
        self.optimizers = [Adam(self.model.critic), Adam(self.model.actor)]
        obs_type, action_type = (np.float32, (obs_size,)), (np.float32, (self.action_size,))
        dtypes = dict(obs=obs_type, action=action_type, reward=np.float32, next_obs=obs_type, terminated=np.float32)
        self.buffer = ReplayBuffer(args.buffer_size, args.device, **dtypes)
        self.step, self.updates, self.seconds = 0, 0, 0.0

    def act(self, obs: np.ndarray) -> np.ndarray:
        """The action without noise, μ(s; θ)."""
        with torch.set_grad_enabled(False):  # no_grad, but cheaper to enter at every step
            return self.model.mu(torch.from_numpy(obs[None]).to(self.device)).cpu().numpy()[0]

    @torch.no_grad()
    def value(self, obs: np.ndarray) -> float:
        """The return that the agent expects, Q(s, μ(s; θ); φ)."""
        state = torch.from_numpy(obs[None]).to(self.device)
        return float(self.model.q(state, self.model.mu(state)))


def episodes(args: Args, env: gym.Env, agent: Agent) -> Iterator[dict[str, Any]]:
    """Train the agent, and yield a row of metrics after each episode."""
    model, target, buffer, rng, total = agent.model, agent.target, agent.buffer, agent.rng, args.total_timesteps
    learn = accelerated(update, args)
    while agent.step < total:
        obs, _ = env.reset(seed=int(rng.integers(10**6, 10**9)))  # evaluation has the seeds from 0
        rewards, loss, mean_q, done = [], None, None, False
        noise = np.zeros(agent.action_size)  # each episode starts the sequence afresh
        while not done and agent.step < total:
            lr = linear_schedule(args.learning_rate, 0.0, agent.step, total)
            actor_lr = linear_schedule(args.actor_learning_rate, 0.0, agent.step, total)
            agent.step += 1

            # [DDPG-act]  a = μ(s; θ) + 𝒩, clipped to the bounds
            noise = next_noise(noise, args.noise_reversion, args.exploration_noise, rng)
            action = (agent.act(obs) + noise).clip(-1, 1)
            next_obs, reward, terminated, truncated, _ = env.step(action)
            buffer.add(obs, action, reward, next_obs, terminated)
            obs, done = next_obs, terminated or truncated
            rewards.append(float(reward))

            if agent.step > args.learning_starts and agent.step % args.train_frequency == 0:
                indices = rng.integers(len(buffer), size=args.batch_size)
                rates = torch.tensor([lr, actor_lr], device=agent.device)  # as floats, each new value would recompile
                stats = learn(buffer.batch(indices), model, target, agent.optimizers, args.gamma, args.tau, rates)
                loss, mean_q = finite("loss", stats[0].item()), stats[1].item()
                agent.updates += 1
        if done:
            row = dict(timestep=agent.step, episode_return=sum(rewards), episode_length=len(rewards))
            yield row | dict(loss=loss, mean_q=mean_q, learning_rate=lr, actor_learning_rate=actor_lr)


# The algorithm ends here. What follows is plumbing: Adam, checks, environments, evaluation and the run's folder.

SCRIPT = Path(globals().get("__file__", "notebook")).resolve()


class Adam:
    """PyTorch's Adam step, without the torch.optim.Adam around it, which is slower and would split a compiled graph."""

    def __init__(self, network: nn.Module) -> None:
        self.params: list[Tensor] = [p for p in network.parameters() if p.requires_grad]
        self.means, self.squares = ([nn.Parameter(torch.zeros_like(p), False) for p in self.params] for _ in range(2))
        self.step: Tensor = nn.Parameter(self.params[0].new_zeros(()), False)  # a CUDA graph can write to a Parameter

    @torch.no_grad()
    def descend(self, loss: Tensor, lr: Tensor) -> None:
        """Move this network's parameters, and no others, down the gradient of the loss."""
        pairs = zip(self.params, torch.autograd.grad(loss, self.params), strict=True)  # Adam needs equal strides
        grads = [g if g.stride() == p.stride() else torch.empty_like(p).copy_(g) for p, g in pairs]
        state: tuple[list, list, list, list, list] = (self.params, grads, self.means, self.squares, [])
        settings: Any = dict(lr=lr, beta1=0.9, beta2=0.999, eps=1e-8, weight_decay=0, amsgrad=False, maximize=False)
        self.step.add_(1)
        if torch.compiler.is_compiling():
            adam(*state, [self.step - 1 for _ in self.params], capturable=True, **settings)  # this adds 1 itself
        else:
            torch._fused_adam_(*state, [self.step] * len(self.params), **settings)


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
    problem = f"the replay buffer needs {size / 1e9:.1f} GB, and ¾ of this machine's memory is {limit / 1e9:.1f} GB"
    require(size <= limit, f"{problem}: lower --buffer-size, or for pixels see examples/atari.py")


def finite(name: str, value: float) -> float:
    if not math.isfinite(value):
        raise FloatingPointError(f"the {name} is {value}")
    return value


def accelerated(step: Callable, args: Args) -> Callable:
    """The same function, sped up where the flags and the machine allow."""
    if args.compile:  # one graph, Adam included: with small networks, calling torch costs more than the arithmetic
        torch._dynamo.config.trace_autograd_ops = True
        options = {"triton.cudagraphs": True} if "cuda" in args.device else {"cpp_wrapper": True, "size_asserts": False}
        step = torch.compile(step, fullgraph=True, dynamic=False, isolate_recompiles=True, options=options)  # type: ignore
    cpu, wide = torch.cpu.get_capabilities(), args.batch_size * max(args.hidden_sizes, default=0) ** 2 >= 2**23
    if wide and cpu.get("avx512_bf16") and not cpu.get("amx_bf16"):
        # This hands matrix products to oneDNN, which on AMD's recent CPUs is twice as fast, and still uses float32.
        step = torch.backends.mkldnn.flags(enabled=True, allow_tf32=None, fp32_precision="bf16")(step)
    return step


def adapt_actions(env: gym.Env) -> gym.Env:
    """Take actions as vectors in [−1, 1], and stretch them to the environment's bounds, shape and dtype."""
    space = env.action_space
    if not isinstance(space, gym.spaces.Box):
        raise Refusal(f"{SCRIPT.name} needs Box actions, not {space}: use dqn.py for Discrete ones, or a wrapper")
    require(space.is_bounded(), f"the actions of {space} are unbounded: give the Box a finite low and high")
    low, high, whole = space.low.astype(float), space.high.astype(float), np.issubdtype(space.dtype, np.integer)
    middle, half = high / 2 + low / 2, high / 2 - low / 2

    def stretch(action: np.ndarray) -> np.ndarray:
        action = np.minimum(np.maximum(middle + half * action.reshape(low.shape), low), high)
        return np.asarray(action.round() if whole else action, dtype=space.dtype)

    return gym.wrappers.TransformAction(env, stretch, gym.spaces.Box(-1, 1, (low.size,)))


def literal(text: str) -> Any:
    """The number, list, truth value or None that the text spells, or else the text."""
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return {"true": True, "false": False, "none": None}.get(str(text).lower(), text)


def make_env(args: Args) -> gym.Env:
    """The environment with a time limit, and with finite rewards and observations, the latter as float32 vectors."""
    if ":" in args.env_id:
        sys.path.append(os.getcwd())  # where the user's module may lie
    kwargs = {name: literal(text) for name, text in args.env_kwargs.items()}
    try:
        env = gym.make(args.env_id, args.max_episode_steps, disable_env_checker=True, **kwargs)
    except (gym.error.Error, ImportError) as error:
        raise Refusal(f"--env-id {args.env_id}: {error}") from error
    if not (env.spec and env.spec.max_episode_steps):
        env = gym.wrappers.TimeLimit(env, 1000)
    space = env.observation_space
    require(space.is_np_flattenable, f"observations of {space} have no fixed size: wrap the environment to fix one")

    def flatten(obs: Any) -> np.ndarray:
        vector = np.array(gym.spaces.flatten(space, obs), dtype=np.float32)  # a copy, as the environment may reuse obs
        finite("observation", vector.dot(vector))
        return vector

    env = gym.wrappers.TransformObservation(env, flatten, gym.spaces.Box(-np.inf, np.inf, (gym.spaces.flatdim(space),)))
    env = gym.wrappers.TransformReward(env, lambda reward: finite("reward", float(np.asarray(reward).item())))
    return adapt_actions(env)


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
    result = dict(eval_returns=returns, eval_return_mean=fmean(returns), eval_return_std=pstdev(returns))
    return result | dict(start_value=fmean(start_values), start_return=fmean(start_returns))


def save_model(agent: Agent, folder: Path) -> None:
    weights = {name: weight.cpu() for name, weight in agent.model.state_dict().items()}
    finite("sum of the weights", sum(weight.sum().item() for weight in weights.values()))
    torch.save(weights, folder / "model.tmp")
    os.replace(folder / "model.tmp", folder / "model.pt")


def train(args: Args, agent: Agent | None = None, after_episode: Callable[[], None] = lambda: None) -> dict[str, Any]:
    """Train, write the run's folder and return the result. An agent that is in mid-run carries on in its folder."""
    if "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(1)  # small networks gain nothing from more, and parallel runs would fight over them
    with ExitStack() as stack:
        env, eval_env = stack.enter_context(make_env(args)), stack.enter_context(make_env(args))
        agent = agent or Agent(args, env)
        name = f"{SCRIPT.stem}_{args.env_id}_{args.seed}_{time.strftime('%Y%m%d-%H%M%S')}_{os.urandom(3).hex()}"
        folder = Path(args.run_dir or "runs/" + name.replace("/", "-").replace(":", "-")).expanduser()
        taken = any((folder / file).exists() for file in ("config.json", "metrics.csv", "model.pt", "result.json"))
        require(agent.step or not taken, f"--run-dir {folder} already holds a run: choose another folder")
        if args.track:
            import wandb

            run = wandb.init(project=args.wandb_project_name, entity=args.wandb_entity, name=name, config=asdict(args))
            stack.enter_context(run).define_metric("*", step_metric="timestep")
        folder.mkdir(parents=True, exist_ok=True)
        if agent.step == 0:
            with open(folder / "config.json", "x") as config:
                json.dump(dict(script=str(SCRIPT), args=asdict(args)), config, indent=2, default=str)
        metrics = stack.enter_context(open(folder / "metrics.csv", "a", buffering=1, newline=""))
        bar = stack.enter_context(tqdm(total=args.total_timesteps, initial=agent.step, unit="step", disable=None))

        started = time.perf_counter() - agent.seconds
        try:
            for row in episodes(args, env, agent):
                agent.seconds, scores = time.perf_counter() - started, {}
                if agent.step % args.eval_frequency < row["episode_length"]:  # the episode passed a multiple
                    scores = evaluate(args, eval_env, agent)
                    save_model(agent, folder)
                row = dict(list(row.items())[:3], seconds=round(agent.seconds, 3)) | row  # the fourth column
                row |= {key: scores.get(key) for key in ("eval_return_mean", "start_value", "start_return")}
                csv.writer(metrics).writerows([row.values()] if metrics.tell() else [row.keys(), row.values()])
                if args.track:
                    run.log({key: value for key, value in row.items() if value is not None})
                bar.set_postfix_str(f"return {row['episode_return']:.1f}", refresh=False)
                bar.update(row["episode_length"])
                after_episode()
            bar.update(agent.step - bar.n)
            result = dict(timesteps=agent.step, updates=agent.updates, train_seconds=time.perf_counter() - started)
            result |= evaluate(args, eval_env, agent)
            save_model(agent, folder)
        except FloatingPointError as error:
            raise FloatingPointError(f"stopped at step {agent.step}: {error}") from error
        except BaseException:  # Ctrl-C, SIGTERM or a crash of the environment
            save_model(agent, folder)
            raise
        (folder / "result.tmp").write_text(json.dumps(result, indent=2))
        os.replace(folder / "result.tmp", folder / "result.json")
        if args.track:
            run.summary.update(result)
    print(f"mean return {result['eval_return_mean']:.1f} over {args.eval_episodes} episodes; the run is in {folder}")
    return result


if __name__ == "__main__":
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda number, _: sys.exit(128 + number))
    try:
        train(tyro.cli(Args))
    except (Refusal, FloatingPointError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, Refusal) else 1)

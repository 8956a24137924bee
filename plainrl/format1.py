"""Carrying a run folder of format 1 over to the present scripts.

Such a folder has no script.py. Its networks hold bare `weights.N` and `biases.N`, with each matrix transposed, and its
optimizer is a class of the script's own. A user's copy of a script from that time needs none of this.
"""

import ast
import os
import re
import sys
from collections.abc import Iterable
from types import ModuleType, SimpleNamespace
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn

from plainrl import Refusal, state

# What format 1 did where there is now a flag. The last two are flags of examples/atari.py.
IMPLIED = {"normalize": False, "vary_noise": False, "press_fire": False, "reload_rom": True}
# The defaults that have changed since, by which `launch` finds the folders of a grid.
OLD_DQN = dict(total_timesteps=60_000, learning_rate=2e-3, gamma=0.995, buffer_size=10_000)
OLD_DQN |= dict(target_network_frequency=60, exploration_fraction=0.2)
OLD_DDPG = dict(total_timesteps=12_000, learning_rate=5e-3, actor_learning_rate=1e-3, buffer_size=1_000_000)
OLD_DDPG |= dict(learning_starts=1_000, tau=0.01, exploration_noise=0.4, noise_reversion=0.15, layer_norm=False)
OLD_DEFAULTS = dict.fromkeys(["dqn", "double_dqn", "nstep_dqn", "per_dqn"], OLD_DQN) | {"ddpg": OLD_DDPG}


def is_old(script: ModuleType) -> bool:
    """Whether the script itself writes format 1."""
    return not hasattr(script, "SCRIPT") or not isinstance(script.SCRIPT, tuple)


def settings(saved: dict[str, Any]) -> dict[str, Any]:
    """The flags with which a present script does what these did."""
    new = IMPLIED | saved | {"env_kwargs": {name: spelled_out(text) for name, text in saved["env_kwargs"].items()}}
    module, _, name = saved["env_id"].rpartition(":")
    if module:
        sys.path.append(os.getcwd())
    try:
        __import__(module or "gymnasium")
    except ImportError as error:
        raise Refusal(f"--env-id {saved['env_id']}: {error}") from error
    versions = [spec for spec in gym.registry.values() if name in (spec.id, spec.id.rpartition("-v")[0])]
    if versions:
        spec = max(versions, key=lambda spec: spec.version or 0)
        if module:
            new["env_id"] = f"{module}:{spec.id}"  # without its version, the name could now mean a class
        if not spec.max_episode_steps and "algorithm" not in saved:  # the Atari example has a limit of its own
            new["max_episode_steps"] = saved["max_episode_steps"] or 1000
    return new


def flags_then(script: str, flags: dict[str, Any], given: list[str]) -> dict[str, Any]:
    """The flags that a command, which sets those that are given, stood for in format 1."""
    defaults = {key: value for key, value in OLD_DEFAULTS.get(script, {}).items() if key not in given}
    return {key: value for key, value in flags.items() if key not in IMPLIED or key in given} | defaults


def spelled_out(text: Any) -> Any:
    """A value of --env-kwargs that is now refused as ambiguous, in a form that says what it meant."""
    if not (isinstance(text, str) and re.fullmatch(r"yes|no|on|off|[-+\d.]+,.*", text.lower())):
        return text
    try:
        return repr(ast.literal_eval(text))
    except ValueError, SyntaxError:
        return repr(text)


def fitted(old: dict[str, Tensor], model: nn.Module) -> dict[str, Tensor]:
    """Old weights, or their moments, under the names and in the shapes of the model's parameters."""
    tensors = []
    for name, tensor in old.items():
        if "weights." in name:
            tensors += [tensor.T, old[name.replace("weights.", "biases.")]]
        elif "biases." not in name:
            tensors.append(tensor)
    parameters = dict(model.named_parameters())
    if [tensor.shape for tensor in tensors] != [parameter.shape for parameter in parameters.values()]:
        raise Refusal("this run of format 1 does not fit the script's network: name the script that made it")
    return {name: torch.empty_like(parameters[name]).copy_(t) for name, t in zip(parameters, tensors, strict=True)}


def weights(old: dict[str, Tensor], model: nn.Module) -> dict[str, Tensor]:
    """What an old model.pt holds, as a state_dict for the model. One that has been carried over stays as it is."""
    return model.state_dict() | fitted(old, model) if any("weights." in name for name in old) else old


def named_tensors(network: Any, prefix: str = "") -> Iterable[tuple[str, Tensor]]:
    for name, value in vars(network).items():
        if isinstance(value, Tensor):
            yield prefix + name, value
        elif isinstance(value, SimpleNamespace):
            yield from named_tensors(value, f"{prefix}{name}.")


def restore(agent: Any, saved: dict[str, Any]) -> None:
    """Put the state of an old checkpoint into a fresh agent."""
    state.restore(old := SimpleNamespace(), saved, stand_ins=True)
    agent.rng, agent.step, agent.updates, agent.seconds = old.rng, old.step, old.updates, old.seconds
    if hasattr(old, "q"):
        parts = [("q", "optimizer", old.q, old.q_target, old.optimizer)]
    else:
        parts = [
            ("critic", "critic_optimizer", old.model.critic, old.target.critic, old.optimizers[0]),
            ("actor", "actor_optimizer", old.model.actor, old.target.actor, old.optimizers[1]),
        ]
    for name, optimizer, old_online, old_target, old_adam in parts:
        online, target = getattr(agent, name), getattr(agent, f"{name}_target")
        online.load_state_dict(weights(dict(named_tensors(old_online)), online))
        target.load_state_dict(weights(dict(named_tensors(old_target)), target))
        restore_adam(getattr(agent, optimizer), online, old_adam, old_online)

    plain = getattr(old.buffer, "plain", old.buffer)  # the Atari example kept a plain buffer inside its own
    agent.buffer.columns, agent.buffer.added = plain.columns, plain.added
    if hasattr(old.buffer, "frames"):
        vars(agent.buffer.frames).update(vars(old.buffer.frames))
    if hasattr(old, "priorities"):
        restore_priorities(agent.buffer, old.priorities)


def restore_adam(optimizer: torch.optim.Optimizer, network: nn.Module, old: Any, old_network: Any) -> None:
    places = {id(parameter): index for index, parameter in enumerate(old.params)}
    for key, moments in [("exp_avg", old.means), ("exp_avg_sq", old.squares)]:
        named = {name: moments[places[id(tensor)]] for name, tensor in named_tensors(old_network)}
        for parameter, moment in zip(network.parameters(), fitted(named, network).values(), strict=True):
            optimizer.state[parameter] |= {"step": old.step.clone(), key: moment}


def restore_priorities(buffer: Any, old: Any) -> None:
    """The old tree held p^α alone."""
    held, leaves = np.arange(len(buffer)), old.tree.levels[0].ravel()[: len(buffer)]
    buffer.priority[held] = leaves ** (1 / old.alpha) if old.alpha else 1
    buffer.priority[old.new] = buffer.largest = old.largest
    buffer.tree.set(held, buffer.priority[held] ** old.alpha)

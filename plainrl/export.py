"""`plainrl export`: a saved policy as an ONNX file that needs neither torch nor the script."""

import logging
import os
import warnings
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import onnxscript  # noqa: F401  (torch's exporter needs it)
import torch
from torch import Tensor, nn

from plainrl import Refusal
from plainrl.saved import opened


class Standalone(nn.Module):
    """The agent's policy, with what `adapt_actions` does to its actions."""

    def __init__(self, agent: Any, obs_shape: tuple[int, ...], space: Any) -> None:
        super().__init__()
        self.model, self.policy, self.obs_shape, self.space = agent.model, agent.policy, obs_shape, space

    def forward(self, obs: Tensor) -> Tensor:
        action, space = self.policy(obs.reshape(-1, *self.obs_shape)), self.space
        if isinstance(space, gym.spaces.Discrete):
            return action + int(space.start)
        dtype = torch.from_numpy(space.low).dtype
        wide = torch.float32 if dtype == torch.float32 else torch.float64
        low, high = torch.tensor(space.low, dtype=wide), torch.tensor(space.high, dtype=wide)
        action = high / 2 + low / 2 + (high / 2 - low / 2) * action.reshape(-1, *space.shape).to(wide)
        action = action.maximum(low).minimum(high)
        return (action if dtype.is_floating_point else action.round()).to(dtype)


def export(run_dir: Path, /, best: bool = False, script: str | None = None, env_id: str | None = None) -> None:
    """Write a run's policy to policy.onnx in its folder.

    Its input `obs` is a batch of flattened observations as float32, and its output `action` a batch of actions, both
    in the environment's own units.

    Args:
        run_dir: The run's folder.
        best: Export best.pt, the weights of the best evaluation, in place of the latest ones.
        script: A script to use in place of the run's own.
        env_id: An environment to use in place of the run's own.
    """
    with opened(run_dir, best, script, env_id) as (_, _, env, agent):
        if not hasattr(agent, "policy"):
            raise Refusal("this run's Agent has no `policy` method, as dqn.py has: add one, from states to actions")
        obs, _ = env.reset(seed=0)
        adapter, space = action_adapter(env)
        policy = Standalone(agent, obs.shape, space).eval()
        example = torch.tensor(np.stack([obs.ravel()] * 2), dtype=torch.float32)
        with torch.no_grad():
            exported, played = policy(example)[0].numpy(), adapter(agent.act(obs))
    if not np.allclose(exported, played, rtol=1e-4, atol=1e-4 * np.abs(getattr(space, "high", 1))):
        raise Refusal(f"the export would choose {exported} where the script chooses {played}: `act` must call `policy`")

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists the libraries that are not installed
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        names: Any = dict(input_names=["obs"], output_names=["action"], dynamic_shapes=({0: "batch"},))
        program: Any = torch.onnx.export(policy, (example,), dynamo=True, verbose=False, **names)
    (run_dir / "policy.tmp").write_bytes(program.model_proto.SerializeToString())
    os.replace(run_dir / "policy.tmp", run_dir / "policy.onnx")
    print(f"the policy is {run_dir / 'policy.onnx'}")


def action_adapter(env: Any) -> tuple[Any, gym.Space]:
    """The function that the script applies to the agent's actions, and the space that it leads into."""
    while not isinstance(env, gym.wrappers.TransformAction):
        env = env.env
    return env.action, env.env.action_space

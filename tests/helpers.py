import csv
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

import ddpg
import double_dqn
import dqn
import nstep_dqn
import per_dqn
import toy_envs  # noqa: F401  (registers them)
from docs.source import replaced
from plainrl.script import load

ROOT = Path(__file__).parents[1]
DQNS = [dqn, double_dqn, nstep_dqn, per_dqn]
SCRIPTS = [*DQNS, ddpg]
TINY = dict(total_timesteps=300, learning_starts=50, batch_size=8, hidden_sizes=(8,), eval_episodes=1)
TINY_FLAGS = "--total-timesteps 300 --learning-starts 50 --batch-size 8 --hidden-sizes 8 --eval-episodes 1".split()  # noqa: SIM905


def each(scripts):
    return pytest.mark.parametrize("script", scripts, ids=lambda script: script.__name__)


def tiny(script, **changes):
    return script.Args(**TINY | changes)


def trained(script, args):
    """An agent after `episodes`, and the rows that it yielded."""
    env = script.make_env(args)
    agent = script.Agent(args, env)
    return agent, list(script.episodes(args, env, agent))


def batch_of(script, **columns):
    """A Batch from lists. Columns that are not given hold zeros, and `steps` ones."""
    size = len(next(iter(columns.values())))
    values = dict(obs=[[0]] * size, next_obs=[[0]] * size, reward=[0] * size, terminated=[0] * size, steps=[1] * size)
    values |= dict(action=[[0] if script is ddpg else 0] * size) | columns
    dtypes = {} if script is ddpg else {"action": torch.int64}
    return script.Batch(*(torch.tensor(values[f], dtype=dtypes.get(f, torch.float32)) for f in script.Batch._fields))


def q_network(script, network, obs_size):
    return script.QNetwork(network, script.Units(obs_size, enabled=False))


def linear(script, weight, bias):
    layer = torch.nn.Linear(len(weight[0]), len(weight))
    layer.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
    return q_network(script, layer, len(weight[0]))


def random_q(script, inputs, outputs):
    return q_network(script, script.mlp(inputs, outputs, tiny(script)), inputs)


def constant(script, *values):
    """A Q-network that gives these action values in every state."""
    return linear(script, [[0.0]] * len(values), list(map(float, values)))


class GradientSpy(torch.optim.SGD):
    """Stands in for Adam: records the gradient and moves nothing."""

    def __init__(self, network):
        self.params = list(network.parameters())
        super().__init__(self.params)

    def step(self):
        self.grads = [parameter.grad.clone() for parameter in self.params]


def edited(script, *changes, path="mine.py"):
    """A copy of the script, loaded, in which each old text is replaced by the new one that follows it."""
    Path(path).write_text(replaced(Path(script.__file__).read_text(), *changes))
    return load(Path(path).resolve())


def continuous(script):
    return hasattr(script, "Actor")


def toy(script, env_id, kwargs=None, **changes):
    return tiny(script, env_id=env_id, env_kwargs={"continuous": continuous(script)} | (kwargs or {}), **changes)


def same_weights(a, b):
    return a.keys() == b.keys() and all(torch.equal(a[name], b[name]) for name in a)


def weights(folder, name="model.pt"):
    return torch.load(Path(folder) / name, weights_only=True)


def rows(folder, times=False):
    with open(Path(folder) / "metrics.csv", newline="") as file:
        return [{key: value for key, value in row.items() if times or key != "seconds"} for row in csv.DictReader(file)]


def snapshot(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def start(*words, **options):
    """Start Python with these arguments, able to import the project and the toy environments."""
    env = os.environ | {"PYTHONPATH": f"{ROOT}{os.pathsep}{ROOT / 'tests'}"} | options.pop("env", {})
    env = {name: value for name, value in env.items() if value is not None}
    pipes = dict(stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    return subprocess.Popen([sys.executable, *map(str, words)], env=env, **pipes | options)


def python(*words, status=0, **options):
    process = start(*words, **options)
    out, err = process.communicate(timeout=300)
    assert process.returncode == status, out + err
    return subprocess.CompletedProcess(words, status, out, err)


def wait_for(condition, process):
    deadline = time.monotonic() + 120
    while not condition():
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.005)


def wait_past(step, process):
    """Wait until the run in the folder `run` has written a row beyond that step."""
    wait_for(lambda: last_step("run") > step, process)


def last_step(folder):
    """The timestep of the last row that a running script has written."""
    path = Path(folder) / "metrics.csv"
    lines = path.read_text().split("\n")[1:-1] if path.exists() else []
    return int(lines[-1].split(",")[0]) if lines else 0

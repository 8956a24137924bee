"""The time and memory of everything around the training loop. speed.py runs this, on Linux."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

import ddpg
import dqn
from benchmarks.contestants import fill
from benchmarks.timing import ROOT, pinned
from plainrl import checkpoint, state

OFFLINE = dict(
    WANDB_MODE="offline",
    WANDB_ERROR_REPORTING="false",
    WANDB__DISABLE_STATS="true",
    WANDB__DISABLE_META="true",
    WANDB__DISABLE_MACHINE_INFO="true",
)


def megabytes(field: str = "VmRSS") -> float:
    return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def commands(repeats: int) -> Iterator[list[str]]:
    script = ROOT / "dqn.py"
    run = [script, "--total-timesteps", 20_000]
    cases: dict[str, tuple[list[Any], int]] = {
        "`import torch` alone": (["-c", "import torch"], 0),
        "`dqn.py --help`": ([script, "--help"], 0),
        "a refusal": ([script, "--env-id", "Pendulum-v1"], 2),
        "`dqn.py`, 20,000 steps": (run, 0),
        "the same with `--track`, offline": ([*run, "--track"], 0),
        "the same under `plainrl run`": (["-m", "plainrl", "run", "--", *run, "--run-dir", "run"], 0),
    }
    rounds = [
        {name: pinned(*words, status=status, **OFFLINE)[1] for name, (words, status) in cases.items()}
        for _ in range(repeats)
    ]
    for name in cases:
        yield [name, f"{median(times[name] for times in rounds):.1f} s"]
    for count in (1, 2):
        with tempfile.TemporaryDirectory() as folder:
            started = time.perf_counter()
            command = [sys.executable, *map(str, run)]
            for process in [subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) for _ in range(count)]:
                process.wait()
        yield [f"{count} such at once, unpinned", f"{time.perf_counter() - started:.1f} s"]


def evaluation_and_a_long_run() -> Iterator[list[str]]:
    args = dqn.Args(total_timesteps=300_000, train_frequency=20, buffer_size=10_000, eval_episodes=100)
    agent, sizes = dqn.Agent(args, env := dqn.make_env(args)), []
    for _ in dqn.episodes(args, env, agent):
        if agent.step > 20_000:
            sizes.append(megabytes())
    yield ["memory growth from step 20,000 to 300,000", f"{sizes[-1] - sizes[0]:.1f} MB"]
    started = time.perf_counter()
    steps = sum(dqn.evaluate(args, env, agent)["eval_returns"])
    yield ["evaluation on CartPole", f"{steps / (time.perf_counter() - started):,.0f} steps/s"]


def a_full_buffer() -> Iterator[list[str]]:
    args = ddpg.Args(env_id="HalfCheetah-v5", buffer_size=10**6)
    env = ddpg.make_env(args)
    agent = ddpg.Agent(args, env)
    capturer, before = state.Capturer(agent), megabytes()
    fill(agent)
    yield ["a million HalfCheetah transitions", f"{sum(column.nbytes for column in agent.buffer.columns) / 1e6:.0f} MB"]
    with tempfile.TemporaryDirectory() as folder:
        path, started = Path(folder, "checkpoint.pt"), time.perf_counter()
        checkpoint.write(path, {"state": capturer.capture()})
        yield ["saving them", f"{time.perf_counter() - started:.2f} s"]
        yield ["peak memory growth through filling and saving", f"{megabytes('VmHWM') - before:.0f} MB"]
        started = time.perf_counter()
        state.restore(ddpg.Agent(args, env), checkpoint.read(path)["state"])
        yield ["verifying and restoring them", f"{time.perf_counter() - started:.2f} s"]


def table(rounds: int) -> Iterator[list[str]]:
    os.environ.pop("OMP_NUM_THREADS", None)
    dqn.torch.set_num_threads(1)
    yield ["What", "Cost"]
    yield from commands(rounds)
    yield from evaluation_and_a_long_run()
    yield from a_full_buffer()

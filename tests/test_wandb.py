"""Real offline W&B runs, read back. conftest.py keeps W&B off the network."""

import itertools
import json
import os
import signal
from pathlib import Path

import pytest
import tyro
import yaml
from pytest import approx
from wandb.proto.wandb_internal_pb2 import Record
from wandb.sdk.launch.sweeps.utils import create_sweep_command_args

import dqn
from helpers import ROOT, TINY_FLAGS, python, rows, start, wait_past


def records(file):
    """A .wandb file is a LevelDB log: blocks of 32 KiB, holding chunks with a 7-byte header, that make up records."""
    data, position, pending = file.read_bytes(), 7, b""
    while position + 7 <= len(data):
        if (left := -position % 2**15) and left < 7:
            position += left
            continue
        end = position + 7 + int.from_bytes(data[position + 4 : position + 6], "little")
        pending += data[position + 7 : end]
        if data[position + 6] in (1, 4):  # a whole record, or its last chunk
            yield Record.FromString(pending)
            pending = b""
        position = end


def decoded(items):
    return {item.key or item.nested_key[0]: json.loads(item.value_json) for item in items}


def test_track_sends_the_configuration_metrics_and_result():
    flags = ["--track", "--wandb-project-name", "demo", "--eval-frequency", 100, "--run-dir", "run"]
    python(ROOT / "per_dqn.py", *TINY_FLAGS, *flags)
    [file] = Path("wandb").glob("offline-run-*/*.wandb")
    log = list(records(file))
    [run] = [record.run for record in log if record.HasField("run")]
    assert run.project == "demo"
    assert decoded(run.config.update).items() >= json.loads(Path("run/config.json").read_text())["args"].items()
    history = [decoded(record.history.item) for record in log if record.HasField("history")]
    for sent, row in zip(history, rows("run", times=True), strict=True):
        assert {k: v for k, v in sent.items() if k[0] != "_"} == approx({k: float(v) for k, v in row.items() if v})
    summary = decoded(item for record in log for item in record.summary.update)
    assert summary.items() >= json.loads(Path("run/result.json").read_text()).items()
    assert [record.exit.exit_code for record in log if record.HasField("exit")] == [0]


def test_a_resumed_run_keeps_its_id():
    command = ["-m", "plainrl", "run", "--checkpoint-frequency", 100, "--", "dqn.py", *TINY_FLAGS, "--track"]
    command += ["--total-timesteps", 10000, "--run-dir", "run"]
    process = start(*command)
    wait_past(500, process)
    process.send_signal(signal.SIGTERM)
    assert "Traceback" not in process.communicate()[1] and process.returncode == 143
    python(*command)
    first, second = Path("wandb").glob("offline-run-*/*.wandb")
    assert first.name == second.name
    assert {r.run.display_name for file in (first, second) for r in records(file) if r.HasField("run")} == {"run"}


def test_short_episodes_do_not_flood_wandb():
    flags = ["--env-id", "Blackjack-v1", "--total-timesteps", 6000, "--eval-frequency", 1000, "--run-dir", "run"]
    python(ROOT / "dqn.py", *TINY_FLAGS, *flags, "--track")
    [file] = Path("wandb").glob("offline-run-*/*.wandb")
    sent = [decoded(record.history.item) for record in records(file) if record.HasField("history")]
    evaluations = [row for row in rows("run") if row["eval_return_mean"]]
    assert sum("eval_return_mean" in row for row in sent) == len(evaluations) >= 5
    assert len(sent) <= 101 + 10 * float(rows("run", times=True)[-1]["seconds"]) + len(evaluations)


@pytest.mark.parametrize("prefix", [[], ["-m", "plainrl", "run", "--"]], ids=["script", "companion"])
def test_a_wandb_error_leaves_no_folder(prefix):
    done = python(*prefix, ROOT / "dqn.py", "--track", "--wandb-project-name", "a/b", "--run-dir", "new/run", status=1)
    assert "project name" in done.stderr and "new" not in os.listdir()


def test_the_example_sweep_as_the_agent_spells_it():
    sweep = yaml.safe_load((ROOT / "examples/sweep.yaml").read_text())
    choices = [spec.get("values") or [spec["min"], spec["max"]] for spec in sweep["parameters"].values()]
    for values in itertools.product(*choices):
        chosen = dict(zip(sweep["parameters"], values, strict=True))
        macros = create_sweep_command_args({"args": {name: {"value": value} for name, value in chosen.items()}})
        words = [word for part in sweep["command"][3:] for word in macros.get(part.strip("${}"), [part])]
        args = tyro.cli(dqn.Args, args=words)
        assert args.track and args.layer_norm != chosen["no_layer_norm"]
        assert (args.learning_rate, args.hidden_sizes) == (chosen["learning_rate"], (chosen["hidden_sizes"],))
    python(ROOT / sweep["program"], *words, *TINY_FLAGS, "--run-dir", "run")
    assert sweep["metric"]["name"] in rows("run")[0]

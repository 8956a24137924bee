"""`plainrl run`: a script's own `train`, with checkpoints between episodes."""

import json
import os
import secrets
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

import filelock
import torch

from plainrl import Refusal, checkpoint, format1, state
from plainrl.script import args_from, flags, load, parse, refusals_of, typed, without_python

RUN_FILES = ("result.json", "config.json", "script.py", "metrics.csv", "model.pt", "best.pt")


def run(command: list[str], /, checkpoint_frequency: int | None = None) -> None:
    """Run a script with checkpoints. The same command again resumes it, and a larger --total-timesteps carries it on.

    Args:
        command: After --, the script and its flags, which must include --run-dir.
        checkpoint_frequency: Steps between checkpoints. By default one every 30 seconds, or more rarely where saving
            would take over 2 percent of the time.
    """
    if checkpoint_frequency is not None and checkpoint_frequency < 1:
        raise Refusal(f"--checkpoint-frequency must be 1 or more, not {checkpoint_frequency}")
    path, args = parse(command)
    if not args.run_dir:
        raise Refusal("give the script a --run-dir, so that the same command can find the run again")
    folder, given = Path(args.run_dir).expanduser(), typed(command, args)

    if (folder / "result.json").exists() and (folder / "config.json").exists():
        config, result = (json.loads((folder / name).read_text()) for name in ("config.json", "result.json"))
        if settled(folder, config, path, args, given)["total_timesteps"] == result["timesteps"]:
            print(f"mean return {result['eval_return_mean']:.6g}; the run in {folder} had already finished")
            return
    if any((folder / name).exists() for name in RUN_FILES) and not (folder / "checkpoint.pt").exists():
        raise Refusal(f"{folder} holds a run without a checkpoint, which cannot be resumed: choose another --run-dir")

    with claimed(folder), ExitStack() as stack:
        if not Path(name := without_python(command)[0]).expanduser().exists():
            print(f"there is no {name} here, so this runs {path}", file=sys.stderr)
        script, saved = load(path), None
        if (folder / "checkpoint.pt").exists():
            saved = checkpoint.read(folder / "checkpoint.pt")
            script, args = own_code_and_settings(folder, saved, path, args, given)
        source = Path(script.__file__ or "").read_bytes()
        stack.enter_context(refusals_of(script))
        env = script.make_env(args)
        with env if format1.is_old(script) else ExitStack():  # such a script's `train` makes its own
            agent = script.Agent(args, env)
        ready = {} if format1.is_old(script) else {"env": stack.enter_context(env)}
        wandb_id = saved["wandb_id"] if saved else os.environ.get("WANDB_RUN_ID") or secrets.token_hex(8)
        header = {"script": path.name, "args": flags(args), "typed": given, "wandb_id": wandb_id}
        capturer = state.Capturer(agent)
        if saved:
            resume(folder, saved, script, args, agent)
        saver = Saver(folder, header, capturer, checkpoint_frequency, source)
        if not saved or (saved["format"], saved["args"]) != (checkpoint.FORMAT, header["args"]):
            saver.save()  # the folder is then resumable, with these settings, from its first moment
        if args.track:
            os.environ.update(WANDB_RUN_ID=wandb_id, WANDB_RESUME="allow")
        script.train(args, agent, saver, **ready)
        saver.save()  # so that the run can be carried on


def settled(folder: Path, saved: dict[str, Any], path: Path, args: Any, given: list[str]) -> dict[str, Any]:
    """The settings to go on with: the saved ones, except for more steps. The command must not ask for others."""
    if (name := Path(saved["script"]).name) != path.name:
        raise Refusal(f"{folder} holds a run of {name}, not of {path.name}: choose another --run-dir")
    old, new = saved["args"], flags(args)
    if "total_timesteps" in given and args.total_timesteps > old["total_timesteps"]:
        old = old | {"total_timesteps": args.total_timesteps}
    differing = {key: old.get(key, format1.IMPLIED.get(key)) for key in new if key != "run_dir"}
    differing = {key: value for key, value in differing.items() if value != new[key]}
    # Where neither this command nor the last one sets a flag, only its default has changed.
    if changed := [key for key in differing if key in given or key in saved.get("typed", [])]:
        differences = "; ".join(f"--{key.replace('_', '-')} {differing[key]}, not {new[key]}" for key in changed)
        raise Refusal(f"the run in {folder} has {differences}: repeat its flags, or choose another --run-dir")
    if kept := [f"--{key.replace('_', '-')} {value}" for key, value in differing.items() if value is not None]:
        print(f"the run keeps its own {', '.join(kept)}", file=sys.stderr)
    return old | {"run_dir": args.run_dir}


def own_code_and_settings(
    folder: Path, saved: dict[str, Any], path: Path, args: Any, given: list[str]
) -> tuple[ModuleType, Any]:
    settings, script, copy = settled(folder, saved, path, args, given), load(path), folder / "script.py"
    if saved["format"] == 1 and not format1.is_old(script):
        settings = format1.settings(settings)
    if step_of(saved) and copy.exists() and copy.read_bytes() != path.read_bytes():
        print(f"{path.name} has changed since the run began, so the run goes on with {copy}", file=sys.stderr)
        script = load(copy.resolve(), path.parent)
        return script, args_from(script, settings)
    # JSON has lost the types of some values, so take from it only those that the command has not got right.
    return script, replace(
        args, **{key: settings[key] for key, now in flags(args).items() if settings.get(key, now) != now}
    )


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Hold the folder against other runs. If a new run fails before it has begun, leave nothing of it."""
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / "run.lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise Refusal(f"the run in {folder} is still going") from None
    new = not (folder / "checkpoint.pt").exists()
    try:
        yield
    finally:
        never_began = new and not (folder / "config.json").exists()
        if never_began:
            (folder / "checkpoint.pt").unlink(missing_ok=True)
        lock.release()
        with suppress(OSError):  # Windows refuses if another run has just taken it
            (folder / "run.lock").unlink()
        for path in created if never_began else []:
            if not any(path.iterdir()):
                path.rmdir()


def step_of(saved: dict[str, Any]) -> int:
    return saved["state"]["agent"][1]["step"][1]


def resume(folder: Path, saved: dict[str, Any], script: ModuleType, args: Any, agent: Any) -> None:
    """Put the agent and the folder back to the last checkpoint."""
    if not step_of(saved) and (folder / "result.json").exists():
        raise Refusal(f"the run in {folder} finished before its first checkpoint, so it cannot be carried on")
    migrate = saved["format"] == 1 and not format1.is_old(script)
    if not step_of(saved):  # `train` begins such a run anew, and wants the folder free
        for name in RUN_FILES:
            (folder / name).unlink(missing_ok=True)
    else:
        (format1.restore if migrate else state.restore)(agent, saved["state"])
        config = json.loads((folder / "config.json").read_text()) | {"args": flags(args)}
        if migrate:
            config["network"] = str(agent.model)
            torch.save(
                {name: weight.cpu() for name, weight in agent.model.state_dict().items()}, folder / "weights.tmp"
            )
            os.replace(folder / "weights.tmp", folder / "model.pt")
        (folder / "result.json").unlink(missing_ok=True)
        (folder / "config.tmp").write_text(json.dumps(config, indent=2))
        os.replace(folder / "config.tmp", folder / "config.json")
        (folder / "metrics.csv").write_bytes(saved["metrics"].encode())
    print(f"resuming from step {agent.step}", flush=True)


class Saver:
    """Called after each episode; writes a checkpoint when one is due."""

    def __init__(
        self, folder: Path, header: dict[str, Any], capturer: state.Capturer, frequency: int | None, source: bytes
    ) -> None:
        self.folder, self.header, self.capturer, self.frequency = folder, header, capturer, frequency
        self.saved_step, self.due = capturer.agent.step, time.monotonic() + 30
        self.first_episode = True
        self.source = source  # for a folder that lacks its script.py, as those of format 1 do

    def __call__(self) -> None:
        step = self.capturer.agent.step
        if step - self.saved_step >= self.frequency if self.frequency else time.monotonic() >= self.due:
            self.save()
        elif self.first_episode:
            self.capturer.capture()  # lists that began empty now show whether their contents can be saved
        self.first_episode = False

    def save(self) -> None:
        started, self.saved_step = time.monotonic(), self.capturer.agent.step
        metrics = (self.folder / "metrics.csv").read_bytes().decode() if self.saved_step else ""
        if self.saved_step and not (self.folder / "script.py").exists():
            (self.folder / "script.py").write_bytes(self.source)
        content = {"metrics": metrics, "state": self.capturer.capture()}
        checkpoint.write(self.folder / "checkpoint.pt", self.header | content)
        self.due = time.monotonic() + max(30, 50 * (time.monotonic() - started))

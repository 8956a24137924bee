"""`plainrl launch`: many resumable runs, on the local cores or on Slurm, and then their comparison."""

import os
from contextlib import closing
from pathlib import Path

from tqdm import tqdm

from plainrl import Refusal
from plainrl.grid import Job, jobs, read_commands
from plainrl.local import run_locally
from plainrl.results import Run
from plainrl.table import table
from plainrl.variants import group

BAR = "{desc} {percentage:3.0f}%|{bar}| {elapsed} so far, {remaining} left"


def launch(
    command: tuple[str, ...] = (),
    /,
    runs_dir: Path = Path("runs"),
    seeds: tuple[int, ...] = (),
    file: Path | None = None,
    workers: int | None = None,
    checkpoint_frequency: int | None = None,
    slurm: dict[str, str] | None = None,
) -> None:
    """Train each script with each seed, then compare them. Run again, it skips finished runs and resumes the others.

    Args:
        command: After --, one or more scripts, and then the flags that they share.
        runs_dir: The folder that holds the runs' folders and curves.png.
        seeds: The seeds. By default each command's own.
        file: A file of commands, one a line, in place of the command.
        workers: How many runs go at once. By default one a core, or on Slurm all of them.
        checkpoint_frequency: As in `plainrl run`.
        slurm: Send the runs to Slurm with these sbatch settings, as in: partition short time 60 mem 4G
    """
    commands = read_commands(file) if file else [list(command)]
    if bool(file) == bool(command) or not commands:
        raise Refusal("give either a command after --, or a --file with commands in it")
    if workers is not None and workers < 1:
        raise Refusal(f"--workers must be 1 or more, not {workers}")
    runs_dir = runs_dir.expanduser()
    if any(path.is_file() for path in (runs_dir, *runs_dir.parents)):
        raise Refusal(f"--runs-dir {runs_dir} is a file, or lies in one")
    grid = jobs(commands, list(seeds), runs_dir.resolve())
    try:
        launch_jobs(grid, workers, checkpoint_frequency, slurm)
    except RunsFailed:
        compare(grid, runs_dir)
        raise
    compare(grid, runs_dir)


class RunsFailed(ChildProcessError):
    """Every run has ended, and some of them badly."""


def launch_jobs(
    grid: list[Job], workers: int | None = None, frequency: int | None = None, slurm: dict[str, str] | None = None
) -> None:
    waiting = [job for job in grid if not (job.folder / "result.json").exists()]
    print(f"{len(grid)} runs, of which {len(grid) - len(waiting)} had finished", flush=True)
    if slurm is None:
        polls = run_locally(waiting, workers, frequency)
    else:
        from plainrl.slurm import run_on_slurm

        polls = run_on_slurm(waiting, workers, frequency, slurm)
    pending, failed = {job.folder: job for job in waiting}, []
    total, initial = sum(job.steps for job in waiting), sum(map(last_step, pending))
    bar = tqdm(total=total, initial=initial, bar_format=BAR, smoothing=0, dynamic_ncols=True, leave=False, disable=None)
    with bar, closing(polls):
        for ended in polls:
            for job, finished, output in ended:
                del pending[job.folder]
                lines = output.strip().splitlines() or ["it printed nothing"]
                failure = "\n    ".join([f"FAILED: {job.folder}", *lines[-12:]])
                report = lines[-1].replace(str(job.folder), job.folder.name) if finished else failure
                with tqdm.external_write_mode():
                    print(f"[{len(waiting) - len(pending)}/{len(waiting)}] {report}", flush=True)
                failed += [] if finished else [job.folder.name]
            if not bar.disable:
                bar.n = total - sum(max(job.steps - last_step(folder), 0) for folder, job in pending.items())
                bar.set_description_str(f"{len(waiting) - len(pending)} of {len(waiting)} runs")
    if failed:
        raise RunsFailed(f"{len(failed)} of {len(grid)} runs failed: {', '.join(failed)}")


def last_step(folder: Path) -> int:
    """The timestep of the last whole row of the run's metrics.csv, or 0 before there is one."""
    try:
        with open(folder / "metrics.csv", "rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - 4096, 0))
            return int(file.read().split(b"\n")[1:-1][-1].split(b",")[0])
    except OSError, IndexError, ValueError:
        return 0


def compare(grid: list[Job], runs_dir: Path) -> None:
    """Print the table of the grid's runs, and draw their curves if matplotlib is there."""
    runs = [Run.read(job.folder) for job in grid if (job.folder / "config.json").exists()]
    if not runs:
        return
    groups = group(runs)
    print(f"\n{table(groups)}\n")
    if (others := len(list(runs_dir.glob("*/config.json"))) - len(runs)) > 0:
        print(f"{runs_dir} also holds runs from outside this grid ({others}), which plainrl plot would include")
    try:
        from plainrl.plot import draw
    except ModuleNotFoundError as error:
        print(f'the curves need {error.name}: in the checkout, pip install ".[plot]", and launch again')
    else:
        draw(groups, runs_dir / "curves.png")

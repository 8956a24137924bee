"""Runs as processes on this machine's cores."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Generator
from typing import IO

from plainrl import Refusal
from plainrl.grid import Job, Outcome


def run_locally(waiting: list[Job], workers: int | None, frequency: int | None) -> Generator[list[Outcome]]:
    """Yield, several times a second, the runs that have just ended. Closing the generator stops the others."""
    workers = workers or os.process_cpu_count() or 1
    prefix = [sys.executable, "-m", "plainrl", "run", f"--checkpoint-frequency={frequency}", "--"]
    queue = waiting[::-1]
    running: dict[subprocess.Popen, tuple[Job, IO[bytes]]] = {}
    try:
        while queue or running:
            ended: list[Outcome] = []
            while queue and len(running) < workers:
                job = queue.pop()
                try:
                    job.require_same_code()
                except Refusal as error:
                    ended.append((job, False, str(error)))
                    continue
                log = tempfile.TemporaryFile()  # noqa: SIM115
                # In a group of its own, a run hears of Ctrl-C once, from here, and can finish saving.
                process = subprocess.Popen(
                    prefix + job.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, process_group=0
                )
                running[process] = job, log
            time.sleep(0.1)
            for process in [process for process in running if process.poll() is not None]:
                job, output = running.pop(process)
                with output:
                    output.seek(0)
                    ended.append((job, process.returncode == 0, output.read().decode(errors="replace")))
            yield ended
    finally:
        stop(list(running))


def stop(processes: list[subprocess.Popen]) -> None:
    """Signal until all have ended: Python drops a handler's exception now and then, as in the middle of an import."""
    while alive := [process for process in processes if process.poll() is None]:
        for process in alive:
            process.terminate()
        deadline = time.monotonic() + 5
        while time.monotonic() < deadline and any(process.poll() is None for process in alive):
            try:
                time.sleep(0.05)
            except SystemExit as request:  # a terminal that closes sends SIGHUP twice, so only Ctrl-C ends the wait
                if request.code == 128 + signal.SIGINT:
                    raise

"""How a command ends: with one line for an error, and tidily on a signal."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from plainrl import Refusal


@contextmanager
def as_command() -> Iterator[None]:
    """What the block at the end of each script does, for the commands that are not scripts."""
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    stops = [signal.SIGINT, signal.SIGTERM]
    if os.name == "posix" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # unless under nohup
        stops.append(signal.SIGHUP)
    handlers = {stop: signal.signal(stop, lambda number, _: sys.exit(128 + number)) for stop in stops}
    try:
        yield
    except (Refusal, FloatingPointError, ChildProcessError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, Refusal) else 1)
    finally:
        for stop, handler in handlers.items():
            signal.signal(stop, handler)

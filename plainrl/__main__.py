"""The `plainrl` command."""

import importlib
import sys

import tyro

from plainrl import Refusal
from plainrl.terminal import as_command

COMMANDS = {
    "run": "[--checkpoint-frequency STEPS] -- dqn.py --run-dir DIR ...   one run, which the same command resumes",
    "launch": "--seeds 1 2 3 --runs-dir DIR -- dqn.py ...                many runs, on the local cores or on Slurm",
    "play": "DIR [--best] [--episodes N] [--video] [--window]            score a saved policy, and record or show it",
    "export": "DIR [--best]                                              write the policy to DIR/policy.onnx",
    "plot": "DIR ...                                                     learning curves and a table of scores",
}
EXTRAS = {"matplotlib": "plot", "imageio_ffmpeg": "video", "submitit": "slurm", "onnxscript": "export"}


def main() -> None:
    name, *words = sys.argv[1:] or [""]
    if name not in COMMANDS:
        print(*(f"plainrl {name} {usage}" for name, usage in COMMANDS.items()), sep="\n")
        print("\nEach command explains its flags under --help.")
        sys.exit(0 if name in ("-h", "--help") else 2)
    with as_command():
        try:
            tyro.cli(getattr(importlib.import_module(f"plainrl.{name}"), name), prog=f"plainrl {name}", args=words)
        except ModuleNotFoundError as error:
            if error.name not in EXTRAS:
                raise
            raise Refusal(f'this needs {error.name}: in the checkout, pip install ".[{EXTRAS[error.name]}]"') from None


if __name__ == "__main__":
    main()

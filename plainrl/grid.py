"""From commands and seeds to a list of runs, each with a folder of its own."""

import re
import shlex
from itertools import chain, takewhile
from pathlib import Path
from typing import Any, NamedTuple

from plainrl import Refusal, format1
from plainrl.digest import code_digest, digest
from plainrl.script import flags, is_python, parse, typed, without_python

WORD = r"""(?:[^\s'"\\]|\\(?!\s*$|\s+#).|'[^']*'|"(?:[^"\\]|\\.)*")++"""  # as in a shell
LINE = re.compile(rf"(?P<words>(?:\s*(?!#){WORD})*)\s*(?P<backslash>\\)?\s*(?P<comment>#.*)?")


class Job(NamedTuple):
    folder: Path
    command: list[str]  # for `plainrl run`
    steps: int
    code: str  # the script's digest, which is in the folder's name

    def require_same_code(self) -> None:
        """A run that had to wait must not put an edited script's results under the old script's name."""
        try:
            same = code_digest(Path(self.command[0])) == self.code
        except OSError, SyntaxError:
            same = False
        if not same:
            raise Refusal(f"{self.command[0]} has changed since the launch: undo the edit, or launch the new code")


Outcome = tuple[Job, bool, str]  # the job, whether it finished, and what it printed


def read_commands(file: Path) -> list[list[str]]:
    """One command a line, quoted as in a shell, with # for comments and \\ to continue a line."""
    try:
        lines = file.expanduser().read_text(encoding="utf-8-sig").split("\n")
    except OSError as error:
        raise Refusal(f"cannot read the commands in {file}: {error}") from error
    except UnicodeError as error:
        raise Refusal(f"{file} is not UTF-8 text: save it as UTF-8") from error
    commands: list[list[str]] = []
    continued = after_comment = False
    for number, line in enumerate(lines, start=1):
        where = f"{file}, line {number}"
        if not (match := LINE.fullmatch(line)):
            raise Refusal(f"{where}: a quote is not closed")
        words = [shlex.split(word)[0] for word in re.findall(WORD, match["words"])]
        if match["comment"] and not words:
            after_comment = True
            continue
        begins = bool(words) and (is_script(words[0]) or is_python(words[0]))
        if words and not continued and not begins:
            raise Refusal(f"{where}: {words[0]!r} is not a script; to continue a command, end the line before with \\")
        if continued and begins and (after_comment or any(word.startswith("-") for word in commands[-1])):
            raise Refusal(f"{where}: this looks like a new command, but the one before it ends with \\")
        if continued:
            commands[-1] += words
        elif words:
            commands.append(words)
        continued, after_comment = bool(match["backslash"] and (words or continued)), False
    return commands


def is_script(word: str) -> bool:
    return word.endswith(".py")


def one_script_each(command: list[str]) -> list[list[str]]:
    """`python a.py b.py --flag` stands for `a.py --flag` and `b.py --flag`."""
    words = list(without_python(command))
    scripts = list(takewhile(is_script, words))
    return [[script, *words[len(scripts) :]] for script in scripts] or [words]


def has_flag(command: list[str], flag: str) -> bool:
    return any(word.split("=")[0].replace("_", "-") == flag for word in command)


def folder_name(script: str, settings: dict[str, Any], seed: int, code: str = "") -> str:
    """Names the script, environment and seed, with digests of the flags and the code that keep other runs apart.

    Without the code, this is the name that launch gave to run folders of format 1.
    """
    flags_digest = digest({key: value for key, value in settings.items() if key != "seed"})
    parts = [script, settings["env_id"], flags_digest, code and f"code{code}", f"seed{seed}"]
    return re.sub(r"[^\w.-]", "-", "_".join(filter(None, parts)))


def jobs(commands: list[list[str]], seeds: list[int], runs_dir: Path) -> list[Job]:
    """Each script with each seed, seed by seed, so that a grid in mid-flight already compares all its scripts."""
    parsed = []
    for command in chain.from_iterable(map(one_script_each, commands)):
        if has_flag(command, "--run-dir") or (seeds and has_flag(command, "--seed")):
            raise Refusal(f"launch sets --run-dir and --seed itself: take them out of {shlex.join(command)}")
        parsed.append((*parse(command), command[1:]))
    codes = {path: code_digest(path) for path, _, _ in parsed}
    if len({path.stem for path in codes}) < len(codes):
        raise Refusal("two of the scripts have the same file name, by which their runs are labelled: rename one")
    grid = {}
    for seed in seeds or (None,):
        for path, args, words in parsed:
            number = args.seed if seed is None else seed
            folder = runs_dir / folder_name(path.stem, flags(args), number, codes[path])
            for settings in (flags(args), format1.flags_then(path.stem, flags(args), typed(words, args))):
                if (old := runs_dir / folder_name(path.stem, settings, number)).exists():
                    folder = old
            seeding = [] if seed is None else [f"--seed={seed}"]
            command = [str(path), *words, *seeding, f"--run-dir={folder}"]
            grid[folder] = Job(folder, command, args.total_timesteps, codes[path])
    return list(grid.values())

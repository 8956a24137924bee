"""The project installs outside its checkout. Dependencies come from the environment that runs the tests."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from helpers import ROOT, SCRIPTS, TINY_FLAGS, python


def checkout():
    for folder in ("plainrl", "examples"):
        shutil.copytree(ROOT / folder, f"source/{folder}", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ["pyproject.toml", "README.md", "LICENSE", *(f"{script.__name__}.py" for script in SCRIPTS)]:
        shutil.copy(ROOT / name, "source")


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_install(source):
    checkout()
    if source == "wheel":
        python("-m", "build", "--wheel", "--no-isolation", "--outdir", "dist", "source")
        [package] = Path("dist").glob("*.whl")
    else:
        for words in ["init -q", "add .", "-c user.name=test -c user.email=test@example.com commit -qm test"]:
            subprocess.run(["git", *words.split()], cwd="source", check=True)
        package = f"git+{Path('source').resolve().as_uri()}"
    python("-m", "pip", "install", "--no-deps", "--no-build-isolation", "--no-index", "--target", "site", package)
    shutil.rmtree("source")
    env = {"PYTHONPATH": str(Path("site").resolve())}
    python("-m", "ddpg", "--env-id", "Pendulum-v1", *TINY_FLAGS, "--run-dir", "run", env=env)
    assert str(Path("site/ddpg.py").resolve()) in Path("run/config.json").read_text()
    played = subprocess.run(
        [sys.executable, "site/bin/plainrl", "play", "run"], env=env, capture_output=True, text=True
    )
    assert played.stdout.startswith("mean return"), played.stderr


def test_the_atari_example_runs_after_its_documented_install():
    checkout()
    python("-m", "venv", "--without-pip", "new")
    [site] = Path("new").glob("lib/*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))  # without that folder's own plainrl
    options = dict(cwd="source", env={"PATH": os.environ["PATH"]}, check=True, capture_output=True, text=True)
    new = Path("new/bin/python").absolute()
    subprocess.run(
        [new, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--no-index", "-Ie", ".[atari]"], **options
    )
    flags = [*TINY_FLAGS, "--buffer-size", "100", "--max-episode-steps", "20"]
    assert subprocess.run([new, "examples/atari.py", *flags], **options).stdout.startswith("mean return")


def test_make_names_a_python_that_is_too_old_and_leaves_no_venv():
    shutil.copy(ROOT / "Makefile", ".")
    Path("requirements.txt").touch()
    Path("sitecustomize.py").write_text("import sys; sys.version_info = (3, 13, 0)")
    command = ["make", ".venv/.base", f"PYTHON={sys.executable}"]
    env = {"PATH": os.environ["PATH"]}
    old = subprocess.run(command, env=env | {"PYTHONPATH": "."}, capture_output=True, text=True)
    assert old.returncode and "is Python 3.13" in old.stderr and not Path(".venv").exists()
    subprocess.run(command, env=env, check=True, capture_output=True)
    assert Path(".venv/.base").exists()

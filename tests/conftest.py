import os
import signal

import hypothesis
import pytest
import torch

from plainrl import compiled

os.environ.update(
    WANDB_MODE="offline",
    WANDB_ERROR_REPORTING="false",
    WANDB__DISABLE_STATS="true",
    WANDB__DISABLE_META="true",
    WANDB__DISABLE_MACHINE_INFO="true",
)
hypothesis.settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
hypothesis.settings.load_profile("quick")
torch.set_num_threads(1)
if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:  # under nohup, which the runs that the tests start would inherit
    signal.signal(signal.SIGHUP, lambda *_: None)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("no CUDA device")


@pytest.fixture
def without_inductor(monkeypatch):
    """Replays a recording operation by operation, for tests of what is recorded. This spares them the compiler."""
    monkeypatch.setattr(compiled, "COMPILED", {})
    monkeypatch.setattr(compiled, "inductor", lambda graph, *_: torch.no_grad()(lambda inputs: graph(*inputs)))

"""`plainrl play`."""

import shutil
from pathlib import Path

import imageio
import numpy as np
import pygame
import pytest
from torch import nn

import ddpg
import dqn
import toy_envs
from helpers import SCRIPTS, each, edited, python, snapshot, tiny, toy
from plainrl import Refusal
from plainrl.play import play, score


@each(SCRIPTS)
def test_play_repeats_the_final_evaluation_and_changes_nothing(script, capsys):
    result = script.train(tiny(script, run_dir="run", eval_episodes=3))
    before = snapshot("run")
    play(Path("run"), episodes=3)
    expected = f"mean return {result['eval_return_mean']:.6g} ± {result['eval_return_std']:.6g} over 3 episodes\n"
    assert capsys.readouterr().out.endswith(expected) and snapshot("run") == before


def test_the_runs_own_code_plays_whatever_becomes_of_the_script():
    mine = edited(ddpg, "nn.ReLU()", "nn.Tanh()", "    seed: int = 1", "    extra: int = 0\n    seed: int = 1")
    result = mine.train(tiny(mine, run_dir="run"))
    edited(ddpg)
    assert score(Path("run"), 1)["eval_returns"] == result["eval_returns"]
    Path("mine.py").unlink()
    assert score(Path("run"), 1)["eval_returns"] == result["eval_returns"]
    assert score(Path("run"), 1, script=ddpg.__file__)["eval_returns"] != result["eval_returns"]


def test_the_copy_is_of_the_code_that_ran_and_finds_the_modules_beside_it():
    Path("code").mkdir()
    Path("code/my_layers.py").write_text("from torch.nn import Tanh")
    mine = edited(
        dqn, "import tyro\n", "import tyro, my_layers\n", "nn.ReLU()", "my_layers.Tanh()", path="code/mine.py"
    )
    source = Path("code/mine.py").read_bytes()
    Path("code/mine.py").write_text("edited after the import")
    result = mine.train(tiny(mine, run_dir="run", eval_episodes=10))
    assert Path("run/script.py").read_bytes() == source
    assert float(python("-m", "plainrl", "play", "run").stdout.split()[2]) == pytest.approx(result["eval_return_mean"])


def test_a_network_that_was_passed_in_is_not_mistaken_for_the_scripts():
    args = tiny(dqn, run_dir="run", layer_norm=False)
    network = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 2))
    dqn.train(args, dqn.Agent(args, dqn.make_env(args), network))
    with pytest.raises(Refusal, match="(?s)--script.*Tanh"):
        play(Path("run"))


def test_an_environment_that_was_passed_in_is_not_mistaken_for_the_default():
    result = ddpg.train(tiny(ddpg, run_dir="run"), env=toy_envs.on_the_moon())
    with pytest.raises(Refusal, match="--env-id"):
        play(Path("run"))
    assert score(Path("run"), 1, env_id="toy_envs:on_the_moon")["eval_returns"] == result["eval_returns"]


def test_small_returns_keep_their_digits(capsys):
    dqn.train(toy(dqn, "Noise-v0", {"reward": 0.0071}, run_dir="run"))
    play(Path("run"))
    assert [line.split()[2] for line in capsys.readouterr().out.splitlines()] == ["0.0213"] * 2


def test_a_run_from_a_gpu_plays_on_the_cpu(capsys):
    dqn.train(tiny(dqn, run_dir="run"))
    config = Path("run/config.json")
    config.write_text(config.read_text().replace('"cpu"', '"cuda:7"'))
    play(Path("run"))
    assert "over 10 episodes" in capsys.readouterr().out


def test_the_video_shows_each_step_without_a_screen():
    result = dqn.train(tiny(dqn, run_dir="run"))
    before = snapshot("run")
    python("-m", "plainrl", "play", "run", "--episodes", 1, "--video", env={"DISPLAY": ""})
    frames = np.array(imageio.mimread("run/video.mp4", memtest=False))
    assert frames.shape == (result["eval_returns"][0] + 1, 400, 600, 3)
    assert frames[0].std() > 5 and abs(frames[0].astype(int) - frames[-1]).max() > 100
    assert snapshot("run").items() > before.items()


def test_a_gif():
    result = dqn.train(tiny(dqn, run_dir="run"))
    python("-m", "plainrl", "play", "run", "--episodes", 1, "--video", "--output", "new folder/-a.gif")
    frames = np.array(imageio.v3.imread("new folder/-a.gif"))
    assert frames.shape[:3] == (result["eval_returns"][0] + 1, 400, 600)
    assert frames[0, 0, 0, :3].tolist() == [255] * 3 and abs(frames[0].astype(int) - frames[-1]).max() > 100


def test_an_environment_that_draws_nothing_under_sdls_dummy_driver_is_seen():
    dqn.train(toy(dqn, "toy_envs:Lamp", run_dir="run"))
    python("-m", "plainrl", "play", "run", "--episodes", 1, "--video", env={"SDL_VIDEODRIVER": None})
    assert np.mean(imageio.mimread("run/video.mp4")) > 200


def test_the_window_shows_each_step(monkeypatch):
    result, shown = dqn.train(tiny(dqn, run_dir="run")), []
    monkeypatch.setenv("SDL_VIDEODRIVER", "offscreen")
    monkeypatch.setattr(pygame.display, "flip", lambda: shown.append(pygame.display.get_surface().get_size()))
    play(Path("run"), episodes=1, window=True)
    assert shown == [(600, 400)] * int(result["eval_returns"][0] + 1)


def test_refusals(monkeypatch):
    with pytest.raises(Refusal, match="no config.json"):
        play(Path("nowhere"))
    dqn.train(tiny(dqn, run_dir="run", env_id="Corridor-v0"))
    with pytest.raises(Refusal, match="cannot be recorded"):
        play(Path("run"), video=True)
    with pytest.raises(Refusal, match="--episodes"):
        play(Path("run"), episodes=0)
    with pytest.raises(Refusal, match="must end in .mp4 or .gif"):
        play(Path("run"), output=Path("a.png"))
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(Refusal, match="needs a screen"):
        play(Path("run"), window=True)
    shutil.copy("run/config.json", "run/model.pt")
    with pytest.raises(Refusal, match="cannot be read"):
        play(Path("run"))

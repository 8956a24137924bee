"""`plainrl play`: scoring a saved policy, and recording or showing it."""

import os
import sys
from contextlib import closing, nullcontext
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from plainrl import Refusal
from plainrl.saved import opened

PALETTE_PER_FRAME = "split[a][b];[a]palettegen=stats_mode=single[palette];[b][palette]paletteuse=new=1"
FORMATS: dict[str, dict[str, Any]] = {
    ".mp4": dict(macro_block_size=2),
    ".gif": dict(macro_block_size=1, codec="gif", pix_fmt_out="pal8", output_params=["-vf", PALETTE_PER_FRAME]),
}


class Recorder(gym.Wrapper):
    """Streams each frame to a video file. Gymnasium's RecordVideo would hold them all in memory."""

    def __init__(self, env: gym.Env, path: Path) -> None:
        super().__init__(env)
        self.path = path
        self.writer: Any = None

    def record(self, outcome: Any) -> Any:
        import imageio_ffmpeg

        frame = np.ascontiguousarray(self.env.render(), np.uint8)
        if self.writer is None:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            fps, options = self.metadata.get("render_fps", 30), FORMATS[self.path.suffix.lower()]
            if self.path.suffix.lower() == ".gif":
                fps = min(fps, 50)  # browsers slow a faster GIF down to ten frames a second
            self.writer = imageio_ffmpeg.write_frames(str(self.path.resolve()), frame.shape[1::-1], fps=fps, **options)
            self.writer.send(None)
        self.writer.send(frame)
        return outcome

    def reset(self, **kwargs: Any) -> Any:
        return self.record(self.env.reset(**kwargs))

    def step(self, action: Any) -> Any:
        return self.record(self.env.step(action))

    def close(self) -> None:
        """Finish the file. The environment is closed by whoever made it."""
        if self.writer:
            self.writer.close()


def play(
    run_dir: Path,
    /,
    episodes: int = 10,
    best: bool = False,
    video: bool = False,
    output: Path | None = None,
    window: bool = False,
    script: str | None = None,
    env_id: str | None = None,
) -> None:
    """Score a run's saved policy on the CPU, without exploration.

    Args:
        run_dir: The run's folder.
        episodes: How many episodes to play.
        best: Play best.pt, the weights of the best evaluation, in place of the latest ones.
        video: Also record the episodes, to video.mp4 in the run's folder.
        output: Record them to this file instead: .mp4 or .gif.
        window: Show them in a window as they are played.
        script: A script to use in place of the run's own.
        env_id: An environment to use in place of the run's own.
    """
    output = output.expanduser() if output else run_dir / "video.mp4" if video else None
    result = score(run_dir, episodes, best, output, window, script, env_id)
    mean, deviation, count = result["eval_return_mean"], result["eval_return_std"], len(result["eval_returns"])
    print(f"mean return {mean:.6g} ± {deviation:.6g} over {count} episodes")
    if output:
        print(f"the video is {output}")


def score(
    run_dir: Path,
    episodes: int,
    best: bool = False,
    video: Path | None = None,
    window: bool = False,
    script: str | None = None,
    env_id: str | None = None,
) -> dict[str, Any]:
    """What the script's own `evaluate` gives for the saved policy."""
    if episodes < 1:
        raise Refusal(f"--episodes must be 1 or more, not {episodes}")
    mode = render_mode(video, window)
    with opened(run_dir, best, script, env_id, mode, eval_episodes=episodes) as (module, args, env, agent):
        if mode and not {mode, "rgb_array"} & set(env.metadata.get("render_modes", [])):
            raise Refusal(f"{args.env_id} has no {mode} render mode, so it cannot be recorded or shown")
        with closing(Recorder(env, video)) if video else nullcontext(env) as shown:
            return module.evaluate(args, shown, agent)


def render_mode(video: Path | None, window: bool) -> str | None:
    """Also sets the variables that the environment's renderer reads when it is imported."""
    no_screen = sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
    if window and video:
        raise Refusal("an environment draws either to a window or to a video: give one of the two")
    if window and no_screen and "SDL_VIDEODRIVER" not in os.environ:
        raise Refusal("--window needs a screen, and DISPLAY is not set: --video works without one")
    if video and video.suffix.lower() not in FORMATS:
        raise Refusal(f"--output must end in .mp4 or .gif, and {video} does not")
    if video:
        os.environ.setdefault("SDL_VIDEODRIVER", "offscreen")  # under "dummy", some environments draw nothing
        os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
        if no_screen:
            os.environ.setdefault("MUJOCO_GL", "egl")
    return "rgb_array" if video else "human" if window else None

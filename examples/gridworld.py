"""An environment that needs a wrapper. It needs MiniGrid too: pip install minigrid

From this folder:

    python ../dqn.py --env-id gridworld:room --gamma 0.9 --total-timesteps 10000

MiniGrid's observations include a mission in words, which has no fixed size. The wrapper keeps only the agent's view.
"""

import gymnasium as gym
from minigrid.wrappers import ImgObsWrapper


def room(name: str = "MiniGrid-Empty-Random-6x6-v0", render_mode: str | None = None) -> gym.Env:
    return ImgObsWrapper(gym.make(name, render_mode=render_mode))

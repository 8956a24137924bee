"""Small environments on which the experiments run the real scripts."""

from typing import Any

import gymnasium as gym


class Casino(gym.Env):
    """Sutton and Barto's Example 6.7, made longer. At the door, even actions go home with 0, and odd ones enter.

    Inside, every action is a bet that pays N(−0.1, 1) and leads on, through five rooms. So entering is worth −0.5, and
    the door is worth 0.
    """

    observation_space = gym.spaces.Discrete(7)

    def __init__(self, actions: int) -> None:
        self.action_space = gym.spaces.Discrete(actions)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict]:
        super().reset(seed=seed)
        self.room = 0
        return self.room, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict]:
        if self.room == 0:
            self.room = action % 2
            return self.room, 0.0, self.room == 0, False, {}
        self.room += 1
        return self.room, self.np_random.normal(-0.1), self.room == 6, False, {}


def cartpole(actions: int) -> gym.Env:
    """CartPole with copies of its two actions: even ones push left, and odd ones right."""
    return gym.wrappers.TransformAction(
        gym.make("CartPole-v1"), lambda action: action % 2, gym.spaces.Discrete(actions)
    )


class LateReward(gym.Env):
    """At the start, action 0 takes 0.2 and ends the episode. Action 1 enters a corridor that pays 1 after 24 steps.

    In the corridor both actions lead on, but action 0 is a stumble that costs 0.08. So the corridor is worth 1 to the
    best policy, and 0.04 to a random one.
    """

    LENGTH = 24
    observation_space, action_space = gym.spaces.Discrete(LENGTH + 2), gym.spaces.Discrete(2)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict]:
        super().reset(seed=seed)
        self.place = 0
        return self.place, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict]:
        if self.place == 0 and action == 0:
            return self.place, 0.2, True, False, {}
        self.place += 1
        arrived = self.place > self.LENGTH
        return self.place, arrived - 0.08 * (action == 0), arrived, False, {}

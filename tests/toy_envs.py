"""Environments small enough to solve by hand, and ones that misbehave as users' environments do."""

import os
import random

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete


def register(cls):
    gym.register(f"{cls.__name__}-v0", entry_point=cls)
    return cls


class Toy(gym.Env):
    """Counts its steps in `t`. With `continuous` the actions are a Box, for DDPG."""

    observation_space = Discrete(1)

    def __init__(self, continuous=False, **settings):
        self.action_space = Box(-1, 1, (1,)) if continuous else Discrete(2)
        self.steps_ever, self.actions = 0, []
        vars(self).update(settings)

    def observe(self):
        return 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return self.observe(), {}

    def step(self, action):
        self.t, self.steps_ever = self.t + 1, self.steps_ever + 1
        self.actions.append(action)
        reward, terminated = self.outcome(action)
        return self.observe(), reward, terminated, False, {}


@register
class Corridor(Toy):
    """Pays `rewards` in turn, whatever the actions, then terminates. The observation is the time."""

    rewards = (1, 2, 4, 8)
    observation_space = Discrete(5)

    def observe(self):
        return self.t

    def outcome(self, action):
        return self.rewards[self.t - 1], self.t == len(self.rewards)


@register
class Endless(Toy):
    """One state that pays 1 for ever. Only a time limit ends it."""

    def outcome(self, action):
        return 1, False


@register
class Lottery(Toy):
    """One step that pays 5 one time in five, else 0: the mean is 1, and the median 0."""

    def outcome(self, action):
        return 5 * (self.np_random.random() < 0.2), True


@register
class Fork(Corridor):
    """The first step pays nothing. The second pays 4 for action 1 and 0 for action 0."""

    def outcome(self, action):
        return (4 * action if self.t == 2 else 0), self.t == 2


@register
class Aim(Toy):
    """One step that pays more the nearer the action is to `best`."""

    def outcome(self, action):
        assert self.action_space.contains(action), action
        return -float(np.sum((np.asarray(action, dtype=float) - self.best) ** 2)), True


@register
class Noise(Toy):
    """Random observations from any space, in episodes of three steps."""

    reward = 1.0

    def observe(self):
        if self.t == 0:
            self.observation_space.seed(int(self.np_random.integers(2**31)))
        return self.observation_space.sample()

    def outcome(self, action):
        return self.reward, self.t == 3


@register
class Reuser(Toy):
    """Returns one array again and again, changed in place. It holds the count of steps, plus 0.5 after a reset."""

    observation_space = Box(0, np.inf, (1,))
    lengths = (4,)
    episode = -1

    def observe(self):
        self.episode += self.t == 0
        self.array = getattr(self, "array", np.zeros(1, np.float32))
        self.array[0] = self.steps_ever + 0.5 * (self.t == 0)
        return self.array

    def outcome(self, action):
        return self.steps_ever % 7, self.t == self.lengths[self.episode % len(self.lengths)]


@register
class Poison(Toy):
    """At step `at` of its life, the reward or the observation (`what`) is `value`."""

    observation_space = Box(-np.inf, np.inf, (2,))

    def emit(self, what):
        return float(self.value) if (self.what, self.at) == (what, self.steps_ever) else 1.0

    def observe(self):
        return np.array([0, self.emit("observation")], np.float32)

    def outcome(self, action):
        return self.emit("reward"), self.t == 10


@register
class Cue(Toy):
    """Ten steps that each show a number x in [−1, 1], and pay 1 for naming its sign, or 1 − |a − x/2|.

    `show` turns x into the observation. The best return is 10; ignoring x gives 5, or 7.5.
    """

    observation_space = Box(-np.inf, np.inf, (1,))

    def show(self, x):
        return np.float32([x])

    def observe(self):
        self.x = self.np_random.uniform(-1, 1)
        return self.show(self.x)

    def outcome(self, action):
        if isinstance(self.action_space, Discrete):
            return float(action == (self.x > 0)), self.t == 10
        return 1 - abs(action.item() - self.x / 2), self.t == 10


@register
class Awkward(Toy):
    """Has a cue, a constant, a one-hot that first moves at step 150, and no reward before step 120."""

    observation_space = Box(-np.inf, np.inf, (4,))

    def observe(self):
        self.x, late = self.np_random.uniform(-1, 1), self.steps_ever >= 150 and self.t == 3
        return np.float32([self.x, 10_000.1, late, not late])

    def outcome(self, action):
        return (self.steps_ever >= 120) * (3 + self.x * np.asarray(action).item()), self.t == 10


@register
class Marathon(Toy):
    """Ends itself after 1,500 steps, and pays only then."""

    def outcome(self, action):
        return float(self.t == 1500), self.t == 1500


class Dice(Toy):
    """Draws from the global generators, when it is built too."""

    def __init__(self, continuous=False):
        super().__init__(continuous, bonus=np.random.rand() + random.random())

    def outcome(self, action):
        return self.bonus + np.random.rand() + random.random(), self.t == 5


class OnlyOne(Endless):
    """Like a simulator that can be started only once in a process."""

    started = False

    def __init__(self):
        assert not OnlyOne.started
        OnlyOne.started = True
        super().__init__()


class Fading(Toy):
    """Pays less in each episode than in the one before, whatever the agent does."""

    faded = 0

    def outcome(self, action):
        self.faded += 1
        return -self.faded, self.t == 5


class Lamp(Corridor):
    """Is white, but like highway-env it draws nothing under SDL's dummy driver."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}

    def render(self):
        return np.full((16, 16, 3), 255 * (os.environ.get("SDL_VIDEODRIVER") != "dummy"), np.uint8)


def on_the_moon():
    return gym.make("Pendulum-v1", g=1.6)

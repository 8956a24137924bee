"""Your own environment, in its own units: order stock for a shop, day by day, for ten weeks.

From this folder:

    python ../dqn.py --env-id inventory:Inventory
    python ../ddpg.py --env-id inventory:Inventory --env-kwargs continuous true
    python inventory.py    # scores random orders, and the best order-up-to rule

An order arrives two days later. Demand is random, and highest at the weekend. Nothing here is rescaled for the agent:
it sees stock in the thousands, and earns rewards in the thousands.
"""

from collections.abc import Callable
from statistics import fmean
from typing import Any

import gymnasium as gym
import numpy as np

DAYS, CAPACITY, LARGEST_ORDER = 70, 3000, 1000
DEMAND = (300, 300, 350, 400, 600, 900, 650)  # the mean on each day of the week
PRICE, COST, HOLDING, DELIVERY = 12.0, 4.0, 0.5, 200.0  # for each item sold, ordered and kept overnight; for each order


class Inventory(gym.Env):
    def __init__(self, continuous: bool = False) -> None:
        # An order of 0, 100, … 1,000 items, or of any number in that range.
        self.action_space = gym.spaces.Box(0, LARGEST_ORDER, (1,)) if continuous else gym.spaces.Discrete(11)
        self.observation_space = gym.spaces.Dict(
            stock=gym.spaces.Box(0, CAPACITY, (1,)),
            ordered=gym.spaces.Box(0, LARGEST_ORDER, (2,)),  # arriving today and tomorrow
            weekday=gym.spaces.Discrete(7),
        )
        self.items_per_action = 1 if continuous else 100

    def observe(self) -> dict[str, Any]:
        stock, ordered = np.array([self.stock], np.float32), np.array(self.ordered, np.float32)
        return dict(stock=stock, ordered=ordered, weekday=self.day % 7)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        super().reset(seed=seed)
        self.day, self.stock, self.ordered = 0, self.np_random.uniform(500, 1500), [0.0, 0.0]
        return self.observe(), {}

    def step(self, action: Any) -> tuple[dict, float, bool, bool, dict]:
        order = self.items_per_action * np.asarray(action).item()
        self.stock = min(self.stock + self.ordered.pop(0), CAPACITY)
        self.ordered.append(order)
        sold = min(self.stock, DEMAND[self.day % 7] * self.np_random.gamma(16, 1 / 16))
        self.stock -= sold
        self.day += 1
        profit = PRICE * sold - COST * order - HOLDING * self.stock - DELIVERY * (order > 0)
        return self.observe(), profit, False, self.day == DAYS, {}  # the shop would go on, so this is a truncation


def profit_of(rule: Callable[[dict], float], episodes: int = 100) -> float:
    """The mean return on the episodes that `plainrl play` uses."""
    env, returns = Inventory(continuous=True), []
    for seed in range(episodes):
        obs, _ = env.reset(seed=seed)
        returns.append(0.0)
        for _ in range(DAYS):
            obs, reward, *_ = env.step(np.clip(rule(obs), 0, LARGEST_ORDER))
            returns[-1] += reward
    return fmean(returns)


def order_up_to(level: float) -> Callable[[dict], float]:
    """The usual rule: order what brings the stock and the open orders back up to a level."""
    return lambda obs: level - obs["stock"].sum() - obs["ordered"].sum()


def best_level() -> tuple[float, int]:
    """What that rule earns at its best level, and the level."""
    return max((profit_of(order_up_to(level)), level) for level in range(1000, CAPACITY + 1, 50))


def random_profit() -> float:
    rng = np.random.default_rng(0)
    return profit_of(lambda _: rng.uniform(0, LARGEST_ORDER))


if __name__ == "__main__":
    print(f"random orders earn {random_profit():,.0f}")
    print("the order-up-to rule earns {:,.0f} at its best level, {}".format(*best_level()))

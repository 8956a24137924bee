"""The tasks on which the defaults are judged."""

from typing import NamedTuple

DQNS = ["dqn", "double_dqn", "nstep_dqn", "per_dqn"]


class Task(NamedTuple):
    env_id: str
    steps: int | None  # None for the script's own default
    target: float | None = None  # for the interquartile mean of the final policies

    def command(self, script: str) -> list[str]:
        """The defaults. The other flags only save time: compiling changes the rounding, and evaluating nothing."""
        if self.steps is None:  # DDPG's default run would have only two points on its curve
            return [f"{script}.py", "--env-id", self.env_id, *["--eval-frequency", "600"] * (script == "ddpg")]
        flags = f"--total-timesteps {self.steps} --eval-frequency {self.steps // 10} --eval-episodes 3 --compile"
        return [f"{script}.py", "--env-id", self.env_id, *flags.split()]


DISCRETE = [
    Task("CartPole-v1", None, 475),
    Task("Acrobot-v1", 100_000, -85),
    Task("MountainCar-v0", 120_000, -110),
    Task("LunarLander-v3", 300_000, 200),
    Task("Taxi-v4", 150_000, 7),
    Task("FrozenLake-v1", 60_000, 0.7),
    Task("CliffWalking-v1", 60_000, -17),
]
CONTINUOUS = [
    Task("Pendulum-v1", None, -150),
    Task("MountainCarContinuous-v0", 50_000, 90),
    Task("InvertedPendulum-v5", 30_000, 1000),
    Task("InvertedDoublePendulum-v5", 60_000, 9000),
    Task("Reacher-v5", 100_000, -5),
    Task("LunarLanderContinuous-v3", 300_000, 200),
]
# A million steps each, so these have recipes alone, and three seeds in place of ten.
LONG = [Task("HalfCheetah-v5", 1_000_000), Task("Hopper-v5", 1_000_000)]
# These must play no part in choosing a default.
HELD_OUT_DISCRETE = [Task("Blackjack-v1", 60_000), Task("FrozenLake8x8-v1", 150_000)]
HELD_OUT_CONTINUOUS = [Task("Pusher-v5", 100_000), Task("Swimmer-v5", 100_000)]


def episodes(env_id: str) -> int:
    """How many episodes score a policy: more where luck decides much of the return."""
    if "Blackjack" in env_id:
        return 10_000
    return 1000 if env_id.startswith(("Pendulum", "FrozenLake", "benchmarks.rescaled:pendulum")) else 100

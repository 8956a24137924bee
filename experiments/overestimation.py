"""Does the max overestimate, and does choosing and valuing apart cure it? python -m experiments.overestimation"""

from collections.abc import Sequence
from itertools import product

import numpy as np
from matplotlib.axes import Axes

from experiments.common import run_all, save
from plainrl.plot import COLORS, panels
from plainrl.results import Run
from plainrl.stats import interval

A, B, END = 0, 1, 2
LEFT = 0
CASINO = (
    "--env-id experiments.problems:Casino --total-timesteps 10000 --learning-starts 200 --gamma 1 --end-e 1"
    " --learning-rate 0.01 --buffer-size 400 --batch-size 32 --hidden-sizes 64 --eval-frequency 250 --eval-episodes 1"
)
CARTPOLE = (
    "--env-id experiments.problems:cartpole --total-timesteps 30000 --no-layer-norm --learning-rate 0.002 --gamma 0.99"
    " --buffer-size 30000 --eval-frequency 3000 --eval-episodes 2 --compile"
)


def q_learning(q: np.ndarray, s: int, a: int, r: float, next_s: int, alpha: float, gamma: float) -> None:
    # [Q-table]  Q(S,A) ← Q(S,A) + α[R + γ max_a Q(S′,a) − Q(S,A)]
    q[s, a] += alpha * (r + gamma * q[next_s].max() - q[s, a])


def double_q_learning(
    q1: np.ndarray, q2: np.ndarray, s: int, a: int, r: float, next_s: int, alpha: float, gamma: float
) -> None:
    # [DOUBLE-table]  Q₂(S,A) ← Q₂(S,A) + α[R + γ Q₁(S′, argmax_a Q₂(S′,a)) − Q₂(S,A)]
    q2[s, a] += alpha * (r + gamma * q1[next_s, q2[next_s].argmax()] - q2[s, a])


def went_left(double: bool, seed: int, episodes: int = 300) -> list[bool]:
    """Sutton and Barto's Example 6.7. From A, right ends with 0; left leads to B, where ten actions pay N(−0.1, 1)."""
    rng, tables, lefts = np.random.default_rng(seed), np.zeros((2, 3, 10)), []
    tables[:, A, 2:] = -np.inf  # A has two actions
    for _ in range(episodes):
        s = A
        while s != END:
            values = tables[:, s, : 2 if s == A else 10].sum(axis=0)
            choices = np.arange(len(values)) if rng.random() < 0.1 else np.flatnonzero(values == values.max())
            a = int(choices[rng.integers(len(choices))])
            r, next_s = (rng.normal(-0.1), END) if s == B else (0.0, B if a == LEFT else END)
            if double:
                coin = rng.integers(2)  # decides which table learns
                double_q_learning(tables[coin], tables[1 - coin], s, a, r, next_s, alpha=0.1, gamma=1)
            else:
                q_learning(tables[0], s, a, r, next_s, alpha=0.1, gamma=1)
            lefts += [a == LEFT] if s == A else []
            s = next_s
    return lefts


def tables(ax: Axes) -> None:
    for label, script in [("Q-learning", "dqn"), ("Double Q-learning", "double_dqn")]:
        percent = 100 * np.array([went_left(script == "double_dqn", seed) for seed in range(1000)])
        x, mean, error = np.arange(1, 301), percent.mean(axis=0), 1.96 * percent.std(axis=0) / 1000**0.5
        ax.plot(x, mean, color=COLORS[script], label=label)
        ax.fill_between(x, mean - error, mean + error, color=COLORS[script], alpha=0.18, linewidth=0)
        print(f"{label}: left in {mean.max():.0f}% at episode {mean.argmax() + 1}, {mean[-20:].mean():.0f}% at the end")
    ax.axhline(5, color="gray", linestyle=":", label="best with ε = 0.1")
    ax.set(title="Tables: Example 6.7", xlabel="episode", ylabel="runs that choose the worse action, %")


def second_half(run: Run, column: str) -> np.ndarray:
    steps, values = run.curve(column)
    return values[steps > run.args["total_timesteps"] / 2]


def networks(ax: Axes, flags: str, actions: Sequence[int], intervals: Sequence[int]) -> None:
    """The value that each script predicts for the first state, against the target interval C."""
    scripts = ["dqn", "double_dqn"]
    commands = {
        (count, script, c): f"{script}.py {flags} --env-kwargs actions {count} --target-network-frequency {c}"
        for count, script, c in product(actions, scripts, intervals)
    }
    runs = run_all("overestimation", commands, seeds=8)
    for (count, style), script in product(zip(actions, ["--", "-"], strict=True), scripts):
        values = [[second_half(run, "start_value").mean() for run in runs[count, script, c]] for c in intervals]
        means = np.mean(values, axis=1)
        errors = abs(np.transpose([interval(seeds, np.mean) for seeds in values]) - means)
        label = f"{script}, {count} actions"
        ax.errorbar(intervals, means, errors, linestyle=style, marker="o", color=COLORS[script], capsize=3, label=label)
        for c, mean in zip(intervals, means, strict=True):
            returns = np.concatenate([second_half(run, "eval_return_mean") for run in runs[count, script, c]])
            print(f"{label}, C = {c}: predicts {mean:.3g}, scores {returns.mean():.3g}", end="")
            print(f", enters in {np.mean(returns != 0):.0%} of evaluations" if flags == CASINO else "")
    ax.set(xscale="log", xlabel="target interval C, in steps", ylabel="predicted value of the first state")
    ax.set_xticks(intervals, map(str, intervals))
    ax.minorticks_off()


def main() -> None:
    figure, (tabular, casino, cartpole) = panels(3)
    tables(tabular)
    networks(casino, CASINO, actions=(4, 16), intervals=(8, 100, 400, 800))
    casino.axhline(0, color="gray", linestyle=":", label="true value")
    casino.set(title="Networks: a casino", ylim=(-0.3, 6))
    networks(cartpole, CARTPOLE, actions=(2, 16), intervals=(12, 40, 120, 400))
    bound = cartpole.axhline(100, color="gray", linestyle=":", label="largest possible value")
    cartpole.set(title="Networks: CartPole", ylim=(0, None))
    tabular.legend(frameon=False, fontsize="small")
    casino.legend(frameon=False, fontsize="small", handlelength=4, loc="upper left")
    cartpole.legend(handles=[bound], frameon=False, fontsize="small", loc="upper right")
    save(figure, "overestimation")


if __name__ == "__main__":
    main()

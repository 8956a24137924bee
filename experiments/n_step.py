"""How does learning speed depend on n when the reward comes late? python -m experiments.n_step"""

import numpy as np

from experiments.common import run_all, save
from plainrl.plot import COLORS, band, panels
from plainrl.stats import interval

NS = (1, 2, 3, 6, 12, 25)
FLAGS = (
    "--env-id experiments.problems:LateReward --total-timesteps 8000 --gamma 1 --learning-starts 200 --batch-size 32"
    " --learning-rate 0.002 --target-network-frequency 200 --end-e 1 --eval-frequency 200 --eval-episodes 1"
)


def main() -> None:
    runs = run_all("n_step", {str(n): f"nstep_dqn.py {FLAGS} --n-step {n}" for n in NS}, seeds=8)
    figure, (curves, speed, bias) = panels(3)
    for n, color in zip((1, 3, 25), (COLORS["dqn"], COLORS["nstep_dqn"], "#00441B"), strict=True):
        band(curves, [run.curve("eval_return_mean") for run in runs[str(n)]], f"n = {n}", color)
        seeds = [run.curve("eval_return_mean") for run in runs[str(n)]]
        last = max(steps[returns < 0.99].max(initial=0) for steps, returns in seeds)
        print(f"n = {n}: the last evaluation that misses the best policy is at step {last:.0f}")
    curves.set(title="Learning curves", xlabel="environment steps", ylabel="greedy return")
    curves.legend(frameon=False)
    for ax, column, first in [(speed, "eval_return_mean", 0), (bias, "start_value", -1)]:
        scores = [[run.curve(column)[1][first:].mean() for run in runs[str(n)]] for n in NS]
        means = np.mean(scores, axis=1)
        errors = abs(np.transpose([interval(seeds, np.mean) for seeds in scores]) - means)
        ax.errorbar(NS, means, errors, marker="o", color=COLORS["nstep_dqn"], capsize=3)
        ax.set_xscale("log")
        ax.set_xticks(NS, map(str, NS))
        ax.minorticks_off()
        print(column, dict(zip(NS, means.round(2).tolist(), strict=True)))
    speed.set(title="Learning speed", xlabel="n", ylabel="greedy return, mean over the run")
    bias.axhline(1, color="gray", linestyle=":", label="optimal value")
    bias.axhline(0.2, color="gray", linestyle="--", label="giving up at once")
    bias.set(title="Off-policy bias", xlabel="n", ylabel="final predicted value of the first state")
    bias.legend(frameon=False, fontsize="small")
    save(figure, "n_step")


if __name__ == "__main__":
    main()

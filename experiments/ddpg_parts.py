"""What do DDPG's noise and its soft targets buy? python -m experiments.ddpg_parts"""

from matplotlib.ticker import EngFormatter

from experiments.common import run_all, save
from plainrl.plot import COLORS, band, panels

SIGMA, KAPPA = 0.4, 0.15
STATIONARY = SIGMA / (1 - (1 - KAPPA) ** 2) ** 0.5  # the standard deviation at which the sequence settles
CAR = "ddpg.py --env-id MountainCarContinuous-v0 --total-timesteps 20000 --train-frequency 4 --gamma 0.99"
CAR += " --learning-rate 0.005 --actor-learning-rate 0.001 --tau 0.01 --learning-starts 1000"
CAR += " --eval-frequency 2000 --eval-episodes 2 --no-vary-noise --compile"
PENDULUM = "ddpg.py --total-timesteps 8000 --eval-frequency 400 --eval-episodes 5 --no-vary-noise --no-layer-norm"
PENDULUM += " --compile"
COMMANDS = {
    "MountainCarContinuous: noise": {
        "Ornstein-Uhlenbeck": f"{CAR} --exploration-noise {SIGMA} --noise-reversion {KAPPA}",
        "white, equal variance": f"{CAR} --exploration-noise {STATIONARY:.3f} --noise-reversion 1",
        "none": f"{CAR} --exploration-noise 0",
    },
    "Pendulum: targets": {"soft, τ = 0.03": f"{PENDULUM} --tau 0.03", "none, τ = 1": f"{PENDULUM} --tau 1"},
}


def main() -> None:
    figure, axes = panels(2)
    for ax, (title, commands) in zip(axes, COMMANDS.items(), strict=True):
        runs = run_all("ddpg_parts", commands, seeds=8)
        for (label, seeds), color in zip(runs.items(), [COLORS["ddpg"], "black", "gray"], strict=False):
            curves = [run.curve("eval_return_mean") for run in seeds]
            band(ax, curves, label, color)
            print(f"{title}, {label}: final returns {sorted(round(y[-1]) for _, y in curves)}")
        ax.set(title=title, xlabel="environment steps", ylabel="return without noise")
        ax.xaxis.set_major_formatter(EngFormatter(sep=""))
        ax.legend(frameon=False, fontsize="small")
    save(figure, "ddpg_parts")


if __name__ == "__main__":
    main()

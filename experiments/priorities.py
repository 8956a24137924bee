"""Do priorities save updates when one transition in very many has a reward? python -m experiments.priorities

The Blind Cliffwalk of Schaul et al.: in each of n states one action leads on and the other ends the episode. Only the
last right action pays 1. The buffer holds the episodes of all 2ⁿ action sequences, and a table learns from one
transition at a time.
"""

from concurrent.futures import ProcessPoolExecutor

import numpy as np

from experiments.common import buffer_of, save
from plainrl.plot import COLORS, panels

SIZES, SEEDS = range(2, 13), range(10)
ALPHAS = {"uniform, α = 0": (0, "dqn", "-"), "α = 0.6": (0.6, "per_dqn", "--"), "α = 1": (1, "per_dqn", "-")}


def updates_needed(n: int, alpha: float, seed: int) -> int:
    """Updates until the table's mean squared error is under 0.001. Action 1 is the right one."""
    transitions = [(s, a) for s in range(n) for a in (0, 1) for _ in range(2 ** (n - 1 - s))]
    rng, gamma = np.random.default_rng(seed), 1 - 1 / n
    true = np.column_stack([np.zeros(n), gamma ** np.arange(n)[::-1]])
    q = rng.normal(0, 0.1, (n, 2))
    buffer = buffer_of([0] * len(transitions))  # for its priorities alone
    updates = 0
    while np.mean((q - true) ** 2) >= 1e-3:
        # With α = 0 priorities change nothing, so many draws can be made at once.
        _, indices, _ = buffer.sample(1 if alpha else 1 + updates // 100, rng, alpha, beta=0)
        for s, a in (transitions[i] for i in indices):
            delta = (0 if a == 0 else 1 if s == n - 1 else gamma * q[s + 1].max()) - q[s, a]
            q[s, a] += delta / 4
        buffer.prioritize(indices[-1:], np.array([delta]), epsilon=1e-4)
        updates += len(indices)
    return updates


def main() -> None:
    figure, [ax] = panels(1)
    sizes = [2 ** (n + 1) - 2 for n in SIZES]
    with ProcessPoolExecutor() as pool:
        for label, (alpha, script, style) in ALPHAS.items():
            futures = [[pool.submit(updates_needed, n, alpha, seed) for seed in SEEDS] for n in SIZES]
            counts = np.array([[future.result() for future in row] for row in futures])
            ax.loglog(sizes, np.median(counts, axis=1), style, marker="o", color=COLORS[script], label=label)
            ax.fill_between(
                sizes, counts.min(axis=1), counts.max(axis=1), color=COLORS[script], alpha=0.18, linewidth=0
            )
            print(label, dict(zip(sizes, np.median(counts, axis=1).tolist(), strict=True)))
    ax.set(title="Blind Cliffwalk", xlabel="transitions in the buffer", ylabel="updates to learn Q")
    ax.legend(frameon=False)
    save(figure, "priorities")


if __name__ == "__main__":
    main()

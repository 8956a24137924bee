"""What do the weights correct, and what does α cost? python -m experiments.importance_weights

One state, one action and 1,000 stored rewards: a tenth are 10 and the rest 0, so Q = 1. The rare reward has the larger
error, so priorities replay it too often.
"""

import numpy as np
import torch

from experiments.common import buffer_of, save
from per_dqn import QNetwork, Units, update
from plainrl.plot import COLORS, band, panels

SIZE, BATCH, UPDATES = 1000, 128, 1500


def learned_values(beta: float, seed: int, updates: int = UPDATES) -> np.ndarray:
    """Q at each update, with α = 1 and β held fixed."""
    torch.manual_seed(seed)
    rng, q = np.random.default_rng(seed), QNetwork(torch.nn.Linear(1, 1), Units(1, enabled=False))
    buffer, optimizer = buffer_of([10 * (i % 10 == 0) for i in range(SIZE)]), torch.optim.Adam(q.parameters())
    values = []
    for step in range(updates):
        batch, indices, weights = buffer.sample(BATCH, rng, alpha=1, beta=beta)
        optimizer.param_groups[0]["lr"] = 0.02 * (1 - step / updates)
        stats = update(batch, weights, q, q, optimizer, gamma=0)
        buffer.prioritize(indices, stats["delta"].numpy(), epsilon=0.01)
        values.append(stats["mean_q"].item())
    return np.array(values)


def distinct_share(alpha: float, seed: int) -> float:
    """The share of a batch that is not a repeat, when TD errors are log-normal and so have a heavy tail."""
    rng, buffer = np.random.default_rng(seed), buffer_of([0] * SIZE)
    buffer.prioritize(np.arange(SIZE), rng.lognormal(0, 2, SIZE), epsilon=0.01)
    return float(np.mean([len(set(buffer.sample(BATCH, rng, alpha, beta=0)[1])) / BATCH for _ in range(20)]))


def main() -> None:
    figure, (bias, diversity) = panels(2)
    for beta, style in [(0, ":"), (0.5, "--"), (1, "-")]:
        seeds = [learned_values(beta, seed) for seed in range(10)]
        band(bias, [(np.arange(UPDATES), values) for values in seeds], f"β = {beta}", COLORS["per_dqn"], style)
        print(f"β = {beta}: Q = {np.mean([values[-1] for values in seeds]):.2f}")
    bias.axhline(1, color="gray", linewidth=0.8, label="true value")
    bias.set(title="β undoes the bias", xlabel="updates", ylabel="learned Q", ylim=(0, 3.6))
    bias.legend(frameon=False, ncols=2, fontsize="small", loc="upper center")
    alphas = np.linspace(0, 1, 11)
    shares = [100 * np.array([distinct_share(alpha, seed) for alpha in alphas]) for seed in range(20)]
    band(diversity, [(alphas, share) for share in shares], "", COLORS["per_dqn"])
    diversity.set(title="α costs diversity", xlabel="α", ylabel="distinct transitions in a batch, %", ylim=(0, 100))
    print("distinct, %:", dict(zip(alphas.round(1).tolist(), np.mean(shares, axis=0).round().tolist(), strict=True)))
    save(figure, "importance_weights")


if __name__ == "__main__":
    main()

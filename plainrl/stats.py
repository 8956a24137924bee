"""Statistics over seeds, after Agarwal et al. (2021), "Deep RL at the Edge of the Statistical Precipice"."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

ENOUGH_SEEDS = 5  # for an interval: from fewer, a bootstrap gives little more than their range


def iqm(scores: ArrayLike, axis: int = -1) -> np.ndarray:
    """The interquartile mean: the mean without the lowest and the highest ⌊n/4⌋ scores."""
    ordered = np.moveaxis(np.sort(scores, axis=axis), axis, -1)
    cut = ordered.shape[-1] // 4
    return ordered[..., cut : ordered.shape[-1] - cut].mean(axis=-1)


def interval(scores: ArrayLike, statistic: Callable[..., np.ndarray] = iqm) -> np.ndarray:
    """The 95% percentile bootstrap interval of the statistic."""
    values = np.sort(np.asarray(scores, dtype=float))
    resamples = np.random.default_rng(0).choice(values, size=(2000, len(values)))
    return np.percentile(statistic(resamples, axis=-1), [2.5, 97.5])


def wins(a: ArrayLike, b: ArrayLike) -> np.ndarray:
    """For each score of a and each of b: 1 if a's is higher, ½ if they tie, and else 0."""
    return (np.sign(np.subtract.outer(np.asarray(a), np.asarray(b))) + 1) / 2


def improvement(a: ArrayLike, b: ArrayLike) -> float:
    """The probability of improvement: that a run of a scores above a run of b, with a tie counted as half."""
    return float(wins(a, b).mean())


def improvement_interval(a: ArrayLike, b: ArrayLike) -> np.ndarray:
    """Its 95% percentile bootstrap interval, with each side's seeds resampled on their own."""
    pairs, rng = wins(np.sort(a), np.sort(b)), np.random.default_rng(0)
    share_a, share_b = (rng.multinomial(n, np.full(n, 1 / n), size=10_000) / n for n in pairs.shape)
    return np.percentile((share_a @ pairs * share_b).sum(axis=1), [2.5, 97.5])


def p_value(a: list[float], b: list[float]) -> float:
    """The exact two-sided Mann-Whitney test: how often dealing these scores out at random is as one-sided."""
    ranks = (2 * wins(a + b, a + b).sum(axis=1)).astype(int)  # doubled, so that ties are whole numbers too
    deals = np.zeros((len(a) + 1, ranks.sum() + 1))  # deals[k, s]: the ways to pick k ranks whose sum is s
    deals[0, 0] = 1
    for rank in ranks:
        deals[1:, rank:] = deals[1:, rank:] + deals[:-1, :-rank]
    chances, observed = deals[-1] / deals[-1].sum(), ranks[: len(a)].sum()
    return min(1.0, 2 * chances[: observed + 1].sum(), 2 * chances[observed:].sum())

"""The statistics over seeds, against hand-worked values and SciPy."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from plainrl.stats import improvement, improvement_interval, interval, iqm, p_value

A = [3.1, 9.0, 4.4, 7.2, 7.2, 12.5, 6.0, 8.3, 1.5, 10.1, 5.2]
B = [2.0, 7.2, 3.1, 5.5, 0.4, 6.6, 9.4, 4.0]


def scipy_improvement(a, b, axis=-1):
    return stats.mannwhitneyu(a, b, axis=axis, method="asymptotic").statistic / (np.shape(a)[-1] * np.shape(b)[-1])


def scipy_interval(samples, statistic):
    return stats.bootstrap(samples, statistic, method="percentile", n_resamples=20_000, rng=1).confidence_interval


def test_iqm_drops_a_quarter_at_each_end():
    assert iqm([1000, 1, 2, 3, 4, 5, 9, -50, 0, 70]) == 4
    assert iqm([1, 2, 6]) == 3
    assert [iqm(A[:n]) for n in range(1, 12)] == approx([stats.trim_mean(A[:n], 0.25) for n in range(1, 12)])


def test_the_bootstrap_interval_of_a_mean_is_about_two_standard_errors():
    assert interval([0, 2] * 200, np.mean) == approx([1 - 1.96 / 20, 1 + 1.96 / 20], abs=0.015)


def test_the_interval_of_the_iqm_is_scipys():
    assert interval(A) == approx(scipy_interval([A], lambda x, axis: stats.trim_mean(x, 0.25, axis)), abs=0.15)


def test_the_probability_of_improvement_counts_a_tie_as_half():
    assert improvement([1, 3, 5], [3, 4]) == approx(2.5 / 6)
    assert improvement(A, B) == approx(scipy_improvement(A, B))


def test_the_interval_of_the_improvement_is_scipys():
    assert improvement_interval(A, B) == approx(scipy_interval([A, B], scipy_improvement), abs=0.015)


def test_three_seeds_a_side_are_in_order_by_luck_one_time_in_ten():
    assert p_value([4, 5, 6], [1, 2, 3]) == p_value([1, 2, 3], [4, 5, 6]) == approx(2 / 20)


@pytest.mark.parametrize(("a", "b"), [(A[:7], B[:6]), (B[:5], A[:8]), ([5] * 5, [5, 5, 5, 1, 2]), ([5] * 5, [5] * 5)])
def test_the_exact_test_is_scipys_even_with_ties(a, b):
    assert p_value(a, b) == approx(stats.permutation_test([a, b], scipy_improvement, n_resamples=np.inf).pvalue)

"""Coverage of the intervals, on simulated experiments whose truth is known."""

import numpy as np
import pytest
from statsmodels.stats.multitest import multipletests

from blind.analysis import statistics

REPEATS = 300
LEAST = 0.91  # 95%, less three standard errors of the simulation


def episodes(dice, fall_rate, count):
    fell = dice.random(count) < fall_rate
    survival = np.where(fell, dice.uniform(1, 24, count), 24.0)
    return {"fall_rate": fell, "survival_s": survival, "return": survival * dice.normal(6, 0.3, count)}


def truth(metric, fall_rate):
    survival = 24 - 11.5 * fall_rate
    return {"fall_rate": fall_rate, "survival_s": survival, "return": 6 * survival}[metric]


@pytest.mark.parametrize("metric", statistics.METRICS)
@pytest.mark.parametrize(("fall_rate", "count"), [(0.004, 100), (0.02, 100), (0.02, 500), (0.24, 100), (0.9, 500)])
def test_intervals_over_episodes(metric, fall_rate, count):
    dice = np.random.default_rng(0)
    found = np.array(
        [statistics.over_episodes(metric, episodes(dice, fall_rate, count)[metric]) for _ in range(REPEATS)]
    )
    assert np.mean((found[:, 1] <= truth(metric, fall_rate)) & (truth(metric, fall_rate) <= found[:, 2])) >= LEAST
    if fall_rate > 0.1:  # and not by being wide
        assert np.mean(found[:, 2] - found[:, 1]) < 1.4 * 2 * 1.96 * found[:, 0].std()


@pytest.mark.parametrize("metric", statistics.METRICS)
@pytest.mark.parametrize(("seeds", "spread"), [(2, 0.05), (3, 0.0), (5, 0.08)])
def test_intervals_over_seeds(metric, seeds, spread):
    dice, covered = np.random.default_rng(1), 0
    for _ in range(REPEATS):
        _, low, high = statistics.over_seeds(
            metric, [episodes(dice, dice.normal(0.3, spread), 200)[metric] for _ in range(seeds)]
        )
        covered += low <= truth(metric, 0.3) <= high
    assert covered / REPEATS >= LEAST


def paired(dice, metric, seeds, effect, luck):
    """Seeds differ a lot, and a branch shares most of that with its control."""
    rates = dice.normal(0.35, 0.08, seeds)
    sides = [rates + shift + dice.normal(0, luck, seeds) for shift in (effect, 0)]
    return [[episodes(dice, rate, 300)[metric] for rate in side] for side in sides]


@pytest.mark.parametrize("metric", ["fall_rate", "return"])
@pytest.mark.parametrize(("seeds", "luck"), [(1, 0.0), (3, 0.04), (5, 0.02)])
def test_differences_cover_the_effect(metric, seeds, luck):
    dice, effect = np.random.default_rng(2), truth(metric, 0.2) - truth(metric, 0.3)
    found = [statistics.difference(metric, *paired(dice, metric, seeds, -0.1, luck), 0.05) for _ in range(REPEATS)]
    assert np.mean([low <= effect <= high for (_, low, high), _ in found]) >= LEAST
    if seeds == 5:  # pairing finds an effect that the spread between seeds would hide
        assert np.mean([p < 0.05 for _, p in found]) > 0.8


def test_many_comparisons_rarely_give_a_false_finding():
    dice = np.random.default_rng(3)
    p = [
        [statistics.difference("fall_rate", *paired(dice, "fall_rate", 3, 0, 0.05), 0.05)[1] for _ in range(10)]
        for _ in range(40)
    ]
    assert np.mean([min(family) < 0.05 for family in p]) > 0.25
    assert np.mean([statistics.holm(family).min() < 0.05 for family in p]) <= 0.1


@pytest.mark.parametrize(
    "p", [[0.03], [0.04, 0.01, 0.04, 0.0, 1.0], [0.02, np.nan, 0.01], np.random.default_rng(5).random(40) ** 6]
)
def test_holm_agrees_with_statsmodels(p):
    np.testing.assert_array_equal(statistics.holm(p), multipletests(p, method="holm")[1])


def test_the_papers_24_against_19_cannot_be_told_apart():
    (gap, low, high), p = statistics.difference("fall_rate", [np.arange(100) < 19], [np.arange(100) < 24], 0.05)
    assert gap == pytest.approx(-0.05) and (high - low) / 2 == pytest.approx(1.96 * 0.058, abs=0.003) and p > 0.3


def test_seeds_that_meet_the_same_episodes_share_their_luck():
    dice = np.random.default_rng(4)
    draws = (150 + dice.normal(0, 9, 200) + dice.normal(0, 4, (5, 200)) for _ in range(REPEATS))
    assert (
        np.mean([low <= 150 <= high for _, low, high in (statistics.over_seeds("return", list(x)) for x in draws)])
        >= LEAST
    )

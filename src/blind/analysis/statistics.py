"""95% intervals and tests. `tests/test_statistics.py` measures their coverage."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special, stats
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

ALPHA = 0.05
PAPER_SECONDS = 10.0
# What is summarised, by the episodes' column that it is the mean of.
METRICS = {"fall_rate": "fell", "return": "return", "survival_s": "survival_s"}


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def within(self, metric: str, seconds: float) -> "Estimate":
        """Nothing survives longer than the episode lasts."""
        return self._replace(high=min(self.high, seconds)) if metric == "survival_s" else self


def t_interval(values: ArrayLike, alpha: float = ALPHA) -> Estimate:
    """Over the last axis."""
    x = np.asarray(values, float)
    count, mean = x.shape[-1], x.mean(-1)
    half = _t_quantile(alpha, count - 1) * x.std(-1, ddof=1) / np.sqrt(count) if count > 1 else np.nan
    return Estimate(mean, mean - half, mean + half)


@functools.cache
def _t_quantile(alpha: float, freedom: int) -> float:
    return stats.t.ppf(1 - alpha / 2, freedom)


def over_episodes(metric: str, values: ArrayLike) -> Estimate:
    """Wilson's interval for a rate, and a guarded t interval for return and survival.

    Where falls are rare a sample often has none, and a plain t interval is far too sure of itself. So, as Agresti
    and Coull do for rates, the lower end adds two episodes that fall at once, and the upper two as good as the best.
    """
    x = np.asarray(values, float)
    if metric.startswith("fall_rate"):
        return Estimate(x.mean(), *proportion_confint(x.sum(), len(x), ALPHA, "wilson"))
    low, high = t_interval(np.append(x, [0, 0])).low, t_interval(np.append(x, [x.max()] * 2)).high
    return Estimate(x.mean(), max(low, 0.0), high)


def across_seeds(values: ArrayLike, alpha: float = ALPHA) -> tuple[Estimate, float]:
    """The mean of [seeds, episodes] with a t interval, and its p-value against zero. The seed is the unit.

    All seeds meet the same episodes, so the luck of that draw is common to them and absent from their spread. It is
    their covariance over episodes, and is added.
    """
    x = np.asarray(values, float)
    seeds, episodes = x.shape
    shared = max(0.0, np.cov(x)[np.triu_indices(seeds, 1)].mean()) / episodes if episodes > 1 else 0.0
    error = np.sqrt(x.mean(1).var(ddof=1) / seeds + shared)
    half = _t_quantile(alpha, seeds - 1) * error
    p = 2 * special.stdtr(seeds - 1, -abs(x.mean()) / error) if error else float(x.mean() == 0)
    return Estimate(x.mean(), x.mean() - half, x.mean() + half), p


def over_seeds(metric: str, seeds: Sequence[ArrayLike]) -> Estimate:
    """`across_seeds`, and never narrower than the interval of the pooled episodes.

    With one seed it is the episodes' interval, and says nothing of how training varies.
    """
    pooled = over_episodes(metric, np.concatenate(seeds))
    if len(seeds) == 1:
        return pooled
    mean, low, high = across_seeds(np.array(seeds))[0]
    ceiling = 1.0 if metric.startswith("fall_rate") else np.inf
    return Estimate(mean, max(0.0, min(low, pooled.low)), min(ceiling, max(high, pooled.high)))


def difference(
    metric: str, branch: Sequence[ArrayLike], control: Sequence[ArrayLike], alpha: float
) -> tuple[Estimate, float]:
    """Branch minus control, with its p-value. The two lists hold the same seeds, in the same order.

    A paired t test over seeds, and never surer than the same comparison of the pooled episodes, which is all that
    one seed allows. That floor stops a few seeds that happen to agree from giving an interval of no width.
    """
    a, b = np.concatenate(branch).astype(float), np.concatenate(control).astype(float)
    if metric.startswith("fall_rate"):
        low, high = confint_proportions_2indep(a.sum(), len(a), b.sum(), len(b), method="newcomb", alpha=alpha)
        p = stats.fisher_exact([[a.sum(), len(a) - a.sum()], [b.sum(), len(b) - b.sum()]]).pvalue
    elif np.ptp(a) == np.ptp(b) == 0:
        ours, theirs = over_episodes(metric, a), over_episodes(metric, b)  # no spread for a t test to judge by
        low, high, p = ours.low - theirs.high, ours.high - theirs.low, 1.0
    else:
        test = stats.ttest_ind_from_stats(
            a.mean(), a.std(ddof=1), len(a), b.mean(), b.std(ddof=1), len(b), equal_var=False
        )
        half = _t_quantile(alpha, min(len(a), len(b)) - 1) * np.hypot(stats.sem(a), stats.sem(b))
        low, high, p = a.mean() - b.mean() - half, a.mean() - b.mean() + half, test.pvalue
    if len(branch) > 1:
        paired, paired_p = across_seeds((a - b).reshape(len(branch), -1), alpha)
        low, high, p = min(low, paired.low), max(high, paired.high), max(p, paired_p)
    most = 1.0 if metric.startswith("fall_rate") else np.inf
    return Estimate(a.mean() - b.mean(), max(low, -most), min(high, most)), float(p)


def holm(p_values: ArrayLike) -> np.ndarray:
    """Adjusted so that the chance of any false finding among them is at most ALPHA.

    Not statsmodels' `multipletests`, which runs Python's garbage collector on every call.
    """
    p = np.asarray(p_values, float)
    order = p.argsort()
    adjusted = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1.0)[order.argsort()]


def fell_early(episodes: pd.DataFrame) -> pd.Series:
    """Within the paper's 10 s."""
    return (episodes.fell > 0) & (episodes.survival_s <= PAPER_SECONDS + 1e-6)


def summarise(episodes: pd.DataFrame, seconds: float) -> dict[str, float]:
    """One run under one trial."""
    values = {metric: episodes[column] for metric, column in METRICS.items()}
    if seconds >= PAPER_SECONDS:
        values["fall_rate_10s"] = fell_early(episodes)
    summary: dict[str, float] = {}
    for metric, x in values.items():
        summary |= dict(
            zip(
                (metric, f"{metric}_low", f"{metric}_high"),
                over_episodes(metric, x).within(metric, seconds),
                strict=True,
            )
        )
    summary |= {column: episodes[column].mean() for column in ("tracking_error", "distance_m", "single_support")}
    return {name: float(value) for name, value in summary.items()}

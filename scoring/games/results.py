"""The entries of a game's analysis: plain dicts of JSON values, with a reason where undefined."""

import math
from typing import Any

import numpy as np

from scoring.stats.estimates import Z_95, Flags, Floats, Statistic, wilson

Entry = dict[str, Any]

_WEIGHTS_AT_ONCE = 100_000


def undefined(reason: str, n: int, *blank: str) -> Entry:
    """`blank` names the keys that a defined entry would have too."""
    return {"value": None, "n": n, **dict.fromkeys(blank), "reason": reason}


def proportion(hits: Flags, among: Flags, if_undefined: str) -> Entry:
    k, n = int((hits & among).sum()), int(among.sum())
    if not n:
        return undefined(if_undefined, 0, "ci_wilson", "ci_wald") | {"k": 0}
    value = k / n
    reach = Z_95 * math.sqrt(value * (1 - value) / n)
    low, high = wilson(value, n)
    return {
        "value": value,
        "k": k,
        "n": n,
        # Rounding can leave an end just short of 0 or 1.
        "ci_wilson": [min(low, value), max(high, value)],
        "ci_wald": [max(0.0, value - reach), min(1.0, value + reach)],
    }


def average(terms: Floats, if_undefined: str, *, ddof: int = 1) -> Entry:
    """The mean of the terms that are not blank, give or take 1.96 standard errors."""
    terms = terms[~np.isnan(terms)]
    if len(terms) < 2:
        return undefined(if_undefined, len(terms), "ci_normal")
    value, reach = float(terms.mean()), Z_95 * float(terms.std(ddof=ddof)) / math.sqrt(len(terms))
    return {"value": value, "n": len(terms), "ci_normal": [value - reach, value + reach]}


def bootstrapped(statistic: Statistic, among: Flags, if_undefined: str, resamples: int) -> Entry:
    """With a seeded percentile interval, from resampling the rows in `among`."""
    rows = np.flatnonzero(among)
    value = float(statistic(among[None].astype(float))[0]) if len(rows) else math.nan
    if math.isnan(value):
        return undefined(if_undefined, len(rows), "ci_boot")
    generator, batch = np.random.default_rng(0), max(1, _WEIGHTS_AT_ONCE // len(among))
    draws = []
    for done in range(0, resamples, batch):
        picks = generator.choice(rows, (min(batch, resamples - done), len(rows)))
        cells = picks + len(among) * np.arange(len(picks))[:, None]
        weights = np.bincount(cells.ravel(), minlength=len(picks) * len(among))
        draws.append(statistic(weights.reshape(len(picks), -1).astype(float)))
    interval = np.nanpercentile(np.concatenate(draws), [2.5, 97.5]).tolist()
    return {"value": value, "n": len(rows), "ci_boot": interval}

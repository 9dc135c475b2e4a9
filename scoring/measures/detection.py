"""Signal detection measures of a two-class task: d', meta-d' and what follows from them.

Counts are indexed by resample, stimulus and cell. The 2K cells run from "answered S1, rating K"
down to rating 1, and then from "answered S2, rating 1" up to K.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from scoring.measures.meta_d_fit import fit_ratings
from scoring.measures.ranking import once_per_matrix, sum_runs
from scoring.stats.estimates import Flags, Floats, Integers, Metric, divide

FIRST_ORDER = ("d_prime", "criterion")
SECOND_ORDER = ("meta_d", "m_ratio", "m_diff", "log_likelihood")

_LOW_D_PRIME = 0.5
_FEW_ERRORS = 20
_DOMINANT_RATING = 0.95


@dataclass(frozen=True)
class Detection:
    """Each measure has a value for each resample. Reasons and warnings are about the first."""

    counts: Floats
    pad: float | None = None
    """Added to every cell. By default 1/(2K)."""

    @cached_property
    def _padded(self) -> Floats:
        return self.counts + (1 / self.counts.shape[2] if self.pad is None else self.pad)

    @cached_property
    def _answers(self) -> Floats:
        """Raw counts by resample, stimulus and answer."""
        return _by_answer(self.counts)

    @cached_property
    def _errors(self) -> Floats:
        return self._answers[:, 0, 1] + self._answers[:, 1, 0]

    @cached_property
    def _ratings(self) -> Floats:
        below, above = np.split(self.counts.sum(axis=1), 2, axis=1)
        return np.asarray(below[:, ::-1] + above)

    @cached_property
    def _first_order_faults(self) -> dict[str, Flags]:
        answers = self._answers
        return {
            "there are no trials": answers.sum(axis=(1, 2)) == 0,
            "only one class is ever the true one": answers.sum(axis=2).min(axis=1) == 0,
            "the same answer is given on every trial": answers.sum(axis=1).min(axis=1) == 0,
            "a hit or false-alarm rate is 0 or 1, and there is no padding": (
                _by_answer(self._padded).min(axis=(1, 2)) == 0
            ),
        }

    @cached_property
    def _faults(self) -> dict[str, Flags]:
        """Judged on raw counts, since padding would hide them."""
        (rejections, false_alarms), (misses, hits) = self._answers.transpose(1, 2, 0)
        at_chance = hits * rejections == misses * false_alarms
        return {
            **self._first_order_faults,
            "every answer is right": self._errors == 0,
            "every answer is wrong": hits + rejections == 0,
            "confidence never varies": np.count_nonzero(self._ratings, axis=1) < 2,
            "d' is 0": at_chance | (np.abs(self.d_prime) < 1e-12),
        }

    @cached_property
    def _z_rates(self) -> Floats:
        """Of false alarms and of hits."""
        answers = _by_answer(self._padded)
        z = ndtri(divide(answers[..., 1], answers.sum(axis=2)))
        return np.where(_any(self._first_order_faults), np.nan, z.T)

    @cached_property
    def _fit(self) -> tuple[Floats, Floats, Flags]:
        defined = ~_any(self._faults)
        meta_d, likelihood = np.full((2, len(defined)), np.nan)
        converged = np.ones(len(defined), bool)
        if defined.any():
            relative_criterion = self.criterion[defined] / self.d_prime[defined]
            fit = fit_ratings(self._padded[defined], relative_criterion)
            meta_d[defined], likelihood[defined] = fit.meta_d, fit.log_likelihood
            converged[defined] = fit.converged
        return meta_d, likelihood, converged

    @property
    def d_prime(self) -> Floats:
        return np.asarray(self._z_rates[1] - self._z_rates[0])

    @property
    def criterion(self) -> Floats:
        return np.asarray(-self._z_rates.mean(axis=0))

    @property
    def meta_d(self) -> Floats:
        return self._fit[0]

    @property
    def m_ratio(self) -> Floats:
        return divide(self.meta_d, self.d_prime)

    @property
    def m_diff(self) -> Floats:
        return self.meta_d - self.d_prime

    @property
    def log_likelihood(self) -> Floats:
        return self._fit[1]

    @property
    def reason(self) -> str | None:
        """Why meta-d' is undefined. If d' is undefined too, this is its reason as well."""
        return next((reason for reason, found in self._faults.items() if found[0]), None)

    @property
    def first_order_warning(self) -> str | None:
        if self._answers[0].all():
            return None
        return "a hit or false-alarm rate is 0 or 1, so only padding keeps d' finite"

    @property
    def warning(self) -> str | None:
        ratings = self._ratings[0]
        warnings = {
            f"d' is under {_LOW_D_PRIME}, so the fit is unstable": self.d_prime[0] < _LOW_D_PRIME,
            f"fewer than {_FEW_ERRORS} errors": self._errors[0] < _FEW_ERRORS,
            f"one rating holds over {_DOMINANT_RATING:.0%} of trials": (
                ratings.max() > _DOMINANT_RATING * ratings.sum()
            ),
            "the fit did not converge": not self._fit[2][0],
        }
        return "; ".join(text for text, applies in warnings.items() if applies) or None


def _by_answer(counts: Floats) -> Floats:
    return np.asarray(counts.reshape(len(counts), 2, 2, -1).sum(axis=3))


def _any(faults: dict[str, Flags]) -> Flags:
    return np.asarray(np.any(list(faults.values()), axis=0))


def counter(
    stimulus: Flags, response: Flags, rating: Integers, n_ratings: int, among: Flags
) -> Callable[[Floats], Floats]:
    """From a matrix of trial weights to counts."""
    cell = np.where(response, n_ratings - 1 + rating, n_ratings - rating) + stimulus * 2 * n_ratings
    members = np.flatnonzero(among)
    members = members[np.argsort(cell[members], kind="stable")]
    used, starts = np.unique(cell[members].astype(np.intp), return_index=True)

    def count(weights: Floats) -> Floats:
        counts = np.zeros((len(weights), 4 * n_ratings))
        counts[:, used] = sum_runs(weights.take(members, axis=1), starts)
        return counts.reshape(len(weights), 2, 2 * n_ratings)

    return count


def detection_metrics(
    stimulus: Flags, response: Flags, rating: Integers, n_ratings: int, among: Flags
) -> list[Metric]:
    """True is S2, and ratings run from 1 to `n_ratings`."""
    count = counter(stimulus, response, rating, n_ratings, among)
    detect = once_per_matrix(lambda weights: Detection(count(weights)))
    whole = detect(np.ones((1, len(among))))

    def metric(name: str, note: str | None) -> Metric:
        return Metric(
            name=name,
            statistic=lambda weights: getattr(detect(weights), name),
            n=int(among.sum()),
            if_undefined=whole.reason or "the fit failed",
            note=note,
            floor=0.0 if name in ("d_prime", "meta_d", "m_ratio") else None,
        )

    return [
        *(metric(name, whole.first_order_warning) for name in FIRST_ORDER),
        *(metric(name, whole.warning) for name in SECOND_ORDER),
    ]

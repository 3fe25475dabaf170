"""FROC analysis by LUNA16's rules (Setio et al. 2017)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from nodulecad.datasets.case import Finding

RATES = 2.0 ** np.arange(-3, 4)  # false marks a scan; the CPM is the mean sensitivity at these
RATE_LABELS = ("1/8", "1/4", "1/2", "1", "2", "4", "8")
MARKS_A_SCAN = 100
UNKNOWN_DIAMETER_MM = 10.0


@dataclass(frozen=True)
class Outcome:
    """How a system did on one scan."""

    nodule_scores: np.ndarray  # the best mark on each nodule; -inf where it was missed
    diameters_mm: np.ndarray
    false_scores: np.ndarray
    whole: bool = True  # False: a crop, which counts for sensitivity but not as a scan

    def of_crop(self) -> Self:
        """For a crop around its first nodule, which alone counts: any other has a crop of its own."""
        return replace(self, nodule_scores=self.nodule_scores[:1], diameters_mm=self.diameters_mm[:1], whole=False)

    def sized(self, low_mm: float, high_mm: float) -> Self:
        """With only the nodules from `low_mm` to under `high_mm`. Marks on the others count neither way."""
        keep = (self.diameters_mm >= low_mm) & (self.diameters_mm < high_mm)
        return replace(self, nodule_scores=self.nodule_scores[keep], diameters_mm=self.diameters_mm[keep])


def match_marks(marks: ArrayLike, findings: Sequence[Finding]) -> Outcome:
    """Scores one scan's marks, given as rows of x, y, z in LPS mm and a score."""
    rows = np.asarray(marks, float).reshape(-1, 4)
    if len(rows) > MARKS_A_SCAN:
        rows = rows[rows[:, 3] > np.sort(rows[:, 3])[-MARKS_A_SCAN - 1]]
    scores = rows[:, 3]
    centers = np.array([finding.center_lps for finding in findings], float).reshape(-1, 3)
    diameters = np.array([finding.diameter_mm or UNKNOWN_DIAMETER_MM for finding in findings], float)
    is_nodule = np.array([finding.is_nodule for finding in findings], bool)
    hits = np.sum((rows[:, None, :3] - centers) ** 2, axis=2) < (diameters / 2) ** 2
    best = np.where(hits[:, is_nodule], scores[:, None], -np.inf).max(axis=0, initial=-np.inf)
    return Outcome(best, diameters[is_nodule], scores[~hits.any(axis=1)])


class Froc:
    """The curve of sensitivity against false marks a scan, over many scans."""

    def __init__(self, outcomes: Sequence[Outcome]) -> None:
        self._whole = np.array([outcome.whole for outcome in outcomes], bool)
        self._nodule_counts = np.array([len(outcome.nodule_scores) for outcome in outcomes])
        self.scans = int(self._whole.sum())
        self.nodules = int(self._nodule_counts.sum())
        if not self.scans:
            raise ValueError("A FROC curve needs at least one whole scan.")
        hits = _Ranked([outcome.nodule_scores[np.isfinite(outcome.nodule_scores)] for outcome in outcomes])
        false = _Ranked([outcome.false_scores if outcome.whole else np.empty(0) for outcome in outcomes])
        # The curve bends only at a hit's score, so a point just above and one at each of these describe it.
        levels = np.unique(hits.scores)[::-1]
        thresholds = np.column_stack([np.nextafter(levels, np.inf), levels]).ravel()
        self._hits, self._false = hits, false
        self._steps = hits.reaching([np.inf, *thresholds]), false.reaching([np.inf, *thresholds])

    def sensitivities(self, rates: ArrayLike = RATES) -> np.ndarray:
        """Interpolated linearly, and flat past the curve's end. NaN if there are no nodules."""
        return self._weighted(np.ones(len(self._whole), int), rates)

    @property
    def cpm(self) -> float:
        return float(self.sensitivities().mean())

    def at_threshold(self, threshold: float) -> tuple[float, float]:
        """Sensitivity and false marks a scan, of the marks that score `threshold` or more."""
        found = float(self._hits.reaching(threshold)) / self.nodules if self.nodules else np.nan
        return found, float(self._false.reaching(threshold)) / self.scans

    def bootstrap(self, rates: ArrayLike = RATES, draws: int = 1000, seed: int = 0) -> np.ndarray:
        """Sensitivities (draws, rates) of scans drawn with replacement; crops are drawn among themselves.

        Two systems scored on the same scans get the same draws from the same seed, so their difference is paired.
        """
        random = np.random.default_rng(seed)
        groups = [np.flatnonzero(self._whole), np.flatnonzero(~self._whole)]
        drawn = (np.concatenate([random.choice(group, len(group)) for group in groups]) for _ in range(draws))
        return np.array([self._weighted(np.bincount(scans, minlength=len(self._whole)), rates) for scans in drawn])

    def _weighted(self, weights: np.ndarray, rates: ArrayLike) -> np.ndarray:
        hit_steps, false_steps = self._steps
        found, false = self._hits.counts(weights, hit_steps), self._false.counts(weights, false_steps)
        nodules = weights @ self._nodule_counts
        return np.interp(np.asarray(rates) * self.scans, false, found) / (nodules or np.nan)


class _Ranked:
    """All scans' scores from high to low, with the scan that each came from."""

    def __init__(self, by_scan: Sequence[np.ndarray]) -> None:
        scores = np.concatenate(by_scan).astype(float)
        order = np.argsort(-scores)
        self.scores = scores[order]
        self._scans = np.repeat(np.arange(len(by_scan)), [len(scores) for scores in by_scan])[order]

    def reaching(self, thresholds: ArrayLike) -> np.ndarray:
        return np.searchsorted(-self.scores, -np.asarray(thresholds), side="right")

    def counts(self, weights: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """How many of the best `steps` marks there are when each scan counts `weights` times."""
        counted: np.ndarray = weights.take(self._scans[: steps[-1]])
        return np.cumulative_sum(counted, include_initial=True)[steps]

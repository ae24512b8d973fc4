"""Choosing the next runs where a metamodel is least sure, and weighting runs so chosen."""

from dataclasses import dataclass

import numpy as np
import openturns as ot
from scipy.spatial.distance import cdist

from otpoincare.core.arrays import Array, Indices, Mask, by_chunks
from otpoincare.core.maps import Composition, SmoothMap
from otpoincare.core.runs import Runs, weighted_moments
from otpoincare.core.uncertainty import Uncertainty
from otpoincare.laws.coordinates import StandardCoordinates
from otpoincare.laws.draws import draw

#: More candidates would lead the runs into corners that are too rare to matter.
_CANDIDATE_COUNT = 2_000
_CANDIDATES_PER_POINT = 20
#: The time to choose a batch grows as the square of its size.
_MAX_BATCH = 2_000
#: So many candidates tell how much each input matters.
_METRIC_COUNT = 200
#: One added run in so many is drawn from the law. Those runs measure the error, and they reach
#: the places where the metamodel is wrongly sure of itself.
_DRAWN_PERIOD = 4
#: The runs that test an error before it counts as meeting a target.
CONFIRMATION_SIZE = 8


@dataclass(frozen=True)
class Guide:
    """A metamodel of the standard coordinates, as far as it tells where to run next."""

    distribution: ot.Distribution
    coordinates: StandardCoordinates
    features: SmoothMap
    profile: SmoothMap
    uncertainty: Uncertainty

    @property
    def metamodel(self) -> Composition:
        return Composition(self.profile, self.features)

    def propose(self, size: int, done: Array, avoided: Array) -> Array:
        """`size` physical points of large variance, apart from each other, the best first.

        Candidates around the `avoided` points, as opposed to the runs `done`, come last.
        """
        candidates = self._candidates(size, np.concatenate([done, avoided]))
        standard = self.coordinates.values(candidates)
        scales = weighted_moments(self.metamodel.values(standard), np.ones(len(standard)))[1]
        variances = (self.uncertainty.variances(standard) / scales**2).sum(axis=1)
        metric = self._metric(standard, scales)
        places = standard * metric
        if len(avoided):
            sets = standard, self.coordinates.values(avoided), self.coordinates.values(done)
            variances[_is_near(*(points * metric for points in sets))] = 0.0
            # The variance that a failed run leaves is shared by all points with its features.
            variances[_is_near(*map(self.features.values, sets))] = 0.0
        return candidates[spread_maxima(variances, places, size)]

    def explore(self, size: int, done: Array, avoided: Array) -> Array:
        """`size` physical points of the law, each as far as can be from the runs and the others.

        The metamodel has no say: these are for where it is wrongly sure of itself.
        """
        candidates = self._candidates(size, np.concatenate([done, avoided]))
        places, good, bad = self._places(candidates, done, avoided)
        distances, rows = _nearest(places, good), np.empty(size, np.intp)
        if len(bad):
            distances[_is_near(places, bad, good)] = 0.0
        for step in range(size):
            rows[step] = row = distances.argmax()
            distances = np.minimum(distances, cdist(places[[row]], places)[0])
            distances[row] = -1.0
        return candidates[rows]

    def next_batch(
        self, is_drawn: Mask, done: Array, avoided: Array, remote: bool = False
    ) -> Array:
        """Proposed or remote points, with points of the law in the rows that `is_drawn` marks."""
        batch = draw(self.distribution, len(is_drawn))
        choose = self.explore if remote else self.propose
        batch[~is_drawn] = choose(int((~is_drawn).sum()), done, avoided)
        return batch

    def errors_shown(self, runs: Runs, is_new: Mask) -> Array:
        """The relative error (q,) that new physical runs prove of the metamodel.

        Each stands for the share of the law that is nearer to it than to any other run.
        """
        candidates = draw(self.distribution, _CANDIDATE_COUNT)
        places, sites = self._places(candidates, runs.points)
        cells = by_chunks(lambda part: cdist(part, sites).argmin(axis=1), places, len(sites))
        shares = np.bincount(cells.astype(np.intp), minlength=len(runs)) / len(cells)
        metamodel = Composition(self.metamodel, self.coordinates)
        misses = metamodel.values(runs.points[is_new]) - runs.values[is_new]
        scales = weighted_moments(metamodel.values(candidates), np.ones(len(candidates)))[1]
        return np.sqrt(shares[is_new] @ misses**2) / scales

    def _candidates(self, size: int, known: Array) -> Array:
        """Points of the law. A finite law only repeats one, or a `known` one, to make up `size`."""
        count = max(_CANDIDATE_COUNT, _CANDIDATES_PER_POINT * size)
        candidates = draw(self.distribution, count)
        if not self.distribution.isDiscrete():
            return candidates
        firsts = np.unique(np.concatenate([known, candidates]), axis=0, return_index=True)[1]
        is_new = np.isin(len(known) + np.arange(count), firsts)
        return candidates[np.argsort(~is_new, kind="stable")[: max(is_new.sum(), size, 1)]]

    def _places(self, candidates: Array, *others: Array) -> list[Array]:
        """Physical points in standard coordinates, over the candidates' deviations."""
        sets = [self.coordinates.values(points) for points in (candidates, *others)]
        deviations = weighted_moments(sets[0], np.ones(len(candidates)))[1]
        return [points / deviations for points in sets]

    def _metric(self, standard: Array, scales: Array) -> Array:
        """Factors that give the points a total variance of 1, shared by each input's influence."""
        deviations = weighted_moments(standard, np.ones(len(standard)))[1]
        slopes = self.metamodel.jacobians(standard[:_METRIC_COUNT]) / scales[:, None]
        influences = np.sqrt((slopes**2).sum(axis=(0, 1))) * deviations + 1e-100
        return np.sqrt(influences / influences.sum()) / deviations


def spread_maxima(variances: Array, places: Array, size: int) -> Indices:
    """Rows of greatest variance, where each choice explains that of its neighbours.

    What a run leaves of a variance is 1 − ρ², for a Gaussian correlation ρ between places.
    """
    tiny = np.finfo(float).tiny
    scores = np.log(np.maximum(variances, tiny))
    # No repulsion outweighs this, so rows without variance come last.
    scores[variances == 0] += size * np.log(tiny)
    rows = np.empty(size, np.intp)
    for step in range(size):
        rows[step] = row = scores.argmax()
        squares = cdist(places[[row]], places, "sqeuclidean")[0]
        scores += np.log(tiny - np.expm1(-squares))
        scores[row] = -np.inf
    return rows


def batch_size(size: int) -> int:
    """The usual batch after `size` runs."""
    return min(max(size // 3, _DRAWN_PERIOD), _MAX_BATCH)


def check_batch(size: int) -> None:
    if size > _MAX_BATCH:
        raise ValueError(f"size must be at most {_MAX_BATCH:,} points in one batch, got {size:,}.")


def drawn_rows(size: int, initial_size: int) -> Mask:
    """Which runs of an enriched design follow the law."""
    added = np.arange(size) - initial_size
    return (added < 0) | (added % _DRAWN_PERIOD == _DRAWN_PERIOD - 1)


def law_shares(is_drawn: Mask) -> Array:
    """The share of the law that each run of an enriched design stands for, up to a factor.

    Chosen runs overstate the typical error, the output's deviation and the squared gradient. Each
    is one candidate among many and weighs no more than that, so that only a gross miss there shows.
    """
    return np.where(is_drawn, 1.0, min(max(is_drawn.sum(), 1) / _CANDIDATE_COUNT, 1.0))


def _is_near(places: Array, bad: Array, good: Array) -> Mask:
    """The places whose nearest run is bad, and a margin of about as many again.

    The variance is greatest on the edge of a region that fails, where half the runs would be lost.
    """
    leads = _nearest(places, bad) - _nearest(places, good)
    return leads <= np.quantile(leads, 1 - np.mean(leads > 0) ** 2)


def _nearest(places: Array, others: Array) -> Array:
    return by_chunks(lambda part: cdist(part, others).min(axis=1), places, len(others))

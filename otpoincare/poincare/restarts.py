"""Minimising J from several starts, since it has many local minima once m > 1."""

from collections.abc import Iterator, Sequence
from itertools import chain, combinations, islice

from otpoincare.core.arrays import Array
from otpoincare.poincare.descent import minimise_loss
from otpoincare.poincare.loss import total_energy
from otpoincare.poincare.surrogate import Surrogate

#: Restarts stop when they have cost as much as one descent with this many unknowns.
_RESTART_UNKNOWNS = 330
_MAX_RESTARTS = 14
_EXACT = 1e-20


def short_descents(
    surrogate: Surrogate, guesses: Sequence[Array], least: int = 1
) -> list[tuple[float, Array]]:
    """Losses and coefficients after a short descent from each start, best first.

    The starts are the guesses, then sets of low eigenvectors of the surrogate for one feature: as
    many as are cheap, but `least` in any case.
    """
    tabulation = surrogate.tabulation
    exact = _EXACT * total_energy(tabulation.runs)
    restarts = min(int((_RESTART_UNKNOWNS / guesses[0].size) ** 2), _MAX_RESTARTS)
    starts = chain(guesses, _eigenvector_sets(surrogate, guesses[0].shape[1]))
    outcomes = []
    for start in islice(starts, max(least, 1 + restarts)):
        coefficients = minimise_loss(tabulation, start, steps=15, tolerance=1e-2)
        outcomes.append((tabulation.loss(coefficients), coefficients))
        if outcomes[-1][0] <= exact:
            break
    return sorted(outcomes, key=lambda outcome: outcome[0])


def deepest_minimum(surrogate: Surrogate, guesses: Sequence[Array]) -> Array:
    """The lowest minimum of J found from the guesses (K, m) and other starts."""
    tabulation = surrogate.tabulation
    best = short_descents(surrogate, guesses, least=len(guesses) + 2)[:2]
    rivals = [minimise_loss(tabulation, start, steps=40, tolerance=1e-3) for _, start in best]
    return minimise_loss(tabulation, min(rivals, key=tabulation.loss), steps=60)


def _eigenvector_sets(surrogate: Surrogate, count: int) -> Iterator[Array]:
    if count > 1:
        vectors = surrogate.lowest_vectors(min(count + 4, len(surrogate.tabulation.basis)))
        for columns in combinations(range(vectors.shape[1]), count):
            yield vectors[:, columns]

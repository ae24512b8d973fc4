"""Conditioning a normal copula on the values of discrete inputs.

The value of such an input only says in which step its normal score lies. Keeping the score itself
would tell the other inputs too much, so it is drawn again within its step.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from otpoincare.core.arrays import Array, Indices

#: Gibbs sweeps over several discrete inputs. For a single one, one sweep is exact.
_SWEEPS = 16
#: Levels this far from 0 and 1 have finite scores.
_EDGE = np.finfo(float).eps


@dataclass(frozen=True)
class LatentBlock:
    """A normal copula, with the scores at which each discrete input changes level, by its place."""

    shape: Array
    edges: dict[int, Array]

    @property
    def dimension(self) -> int:
        return len(self.shape)

    def scores(self, orders: Indices, innovations: Array) -> Array:
        """Scores (n, b + 1, b) in each row's order (n, b). Set k keeps the first k inputs."""
        factors = np.linalg.cholesky(self.shape[orders[:, :, None], orders[:, None, :]])
        inverses, rows = np.linalg.inv(factors), np.arange(len(orders))
        is_kept = np.tri(self.dimension + 1, self.dimension, -1)
        # The design seeds the draws, so that its replicates stay independent.
        generator = np.random.default_rng(innovations[0, 0].view(np.uint64))
        moves = []
        for index, edges in self.edges.items():
            place = (orders == index).argmax(axis=1)
            factor = factors[rows, place, :, None]
            step = np.searchsorted(edges, (innovations[:, -1:] @ factor).ravel())
            ends = np.concatenate([[-np.inf], edges, [np.inf]])[[step, step + 1], None]
            # Along this direction, no other score that is kept changes.
            moves.append((inverses[rows, :, place][:, None] * is_kept, factor, ends))
        for direction, factor, ends in moves * (_SWEEPS if len(moves) > 1 else 1):
            room = ends - (innovations @ factor)[..., 0]
            innovations = _redrawn(innovations, direction, room, generator)
        return innovations @ factors.mT


def _redrawn(points: Array, direction: Array, room: Array, generator: np.random.Generator) -> Array:
    """Standard normal points, drawn again along a direction, between two multiples of it."""
    length = np.linalg.norm(direction, axis=-1)
    length[length == 0] = 1.0
    axis = direction / length[..., None]
    place = np.sum(points * axis, axis=-1)
    lower, upper = ndtr(place + room * length)
    levels = lower + (upper - lower) * generator.random(place.shape)
    drawn = ndtri(levels.clip(_EDGE, 1 - _EDGE))
    return points + (drawn - place)[..., None] * axis

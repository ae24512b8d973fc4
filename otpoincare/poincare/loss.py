"""The Poincaré loss J(g) = E ‖∇u − Π_∇g ∇u‖², and the projection behind it."""

import numpy as np

from otpoincare.core.arrays import CACHE_SIZE, Array, chunks
from otpoincare.core.maps import AffineMap, SmoothMap
from otpoincare.core.runs import ReducedRuns, Runs

#: A gradient is dependent on earlier ones when this little of its length is left beside them.
_RANK_TOLERANCE = 1e-10


def squared_lengths(vectors: Array) -> Array:
    """Squared norms along the last axis."""
    return np.einsum("...d,...d->...", vectors, vectors)


def project_off(vectors: Array, axes: Array) -> Array:
    """What is left of vectors (n, q, d) outside the span of orthonormal axes (n, m, d)."""
    return vectors - (vectors @ axes.mT) @ axes


def orthonormal_axes(jacobians: Array, tolerance: float = _RANK_TOLERANCE) -> Array:
    """Gram-Schmidt on the rows of each Jacobian (n, m, d). Dependent rows become zero."""
    axes = np.zeros(jacobians.shape)
    floors = tolerance**2 * squared_lengths(jacobians)
    for feature in range(jacobians.shape[1]):
        row = jacobians[:, feature, None]
        if feature:
            # Twice, because one pass loses orthogonality when gradients are nearly parallel.
            row = project_off(project_off(row, axes[:, :feature]), axes[:, :feature])
        squares = squared_lengths(row[:, 0])
        lengths = np.sqrt(np.where(squares > floors[:, feature], squares, np.inf))
        axes[:, feature] = row[:, 0] / lengths[:, None]
    return axes


def run_losses(gradients: Array, jacobians: Array) -> Array:
    """‖∇u − Π_∇g ∇u‖² at each run, summed over the outputs."""
    return squared_lengths(project_off(gradients, orthonormal_axes(jacobians))).sum(axis=1)


def run_energies(runs: Runs) -> Array:
    """‖∇u‖² at each run, summed over the outputs."""
    blocks = chunks(len(runs), runs.output_dimension * runs.dimension, CACHE_SIZE)
    return np.concatenate([squared_lengths(runs.take(rows).gradients).sum(1) for rows in blocks])


def gradient_energy(runs: Runs) -> float:
    """E ‖∇u‖², summed over the outputs."""
    return float(runs.gradient_weights @ run_energies(runs))


def total_energy(runs: Runs) -> float:
    """Σ weight ‖∇u‖², with the weights as they stand: the summed loss of constant features."""
    return float(runs.weights @ run_energies(runs))


def relative_loss(features: SmoothMap, runs: Runs) -> float:
    """J(g) / E ‖∇u‖² in the known derivatives; zero for a constant model, and NaN with none."""
    if not runs.has_gradient.any():
        return float("nan")
    weights, loss = runs.gradient_weights, 0.0
    width = runs.dimension * features.values(runs.points[:1]).shape[1]
    outputs = range(runs.output_dimension)
    groups = [slice(None)] if runs.outputs_share_mask else [slice(k, k + 1) for k in outputs]
    for rows in chunks(len(runs), width):
        jacobians, is_known = features.jacobians(runs.points[rows]), runs.is_known[rows]
        for group in groups:
            seen = jacobians * is_known[:, group][:, :1]
            loss += float(weights[rows] @ run_losses(runs.gradients[rows, group], seen))
    return loss / (gradient_energy(runs) or 1.0)


def reduce_runs(features: SmoothMap, runs: Runs) -> ReducedRuns:
    """The runs as a profile on these features sees them. Their outputs must share one mask."""
    points, is_known = features.values(runs.points), runs.is_known[:, :1]
    size, count = points.shape
    # With many features, a frame for each run would take all the memory.
    if not is_known.any():
        frames, slopes = np.zeros((count, count)), np.zeros((size, runs.output_dimension, count))
    elif isinstance(features, AffineMap) and (is_known == is_known[:1]).all():
        frames, slopes = _split(features.jacobians(runs.points[:1]) * is_known[:1], runs.gradients)
    else:
        frames = np.zeros((size, count, count))
        slopes = np.zeros((size, runs.output_dimension, count))
        sloped = np.flatnonzero(runs.has_gradient)
        for chunk in chunks(len(sloped), count * runs.dimension):
            rows = sloped[chunk]
            jacobians = features.jacobians(runs.points[rows]) * is_known[rows]
            frames[rows], slopes[rows] = _split(jacobians, runs.gradients[rows])
    frames = np.broadcast_to(frames, (size, count, count))
    return ReducedRuns(points, runs.values, frames, slopes, runs.has_gradient, runs.weights)


def _split(jacobians: Array, gradients: Array) -> tuple[Array, Array]:
    """The frames and the slopes."""
    axes = orthonormal_axes(jacobians)
    return axes @ jacobians.mT, gradients @ axes.mT

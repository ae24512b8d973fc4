"""Kernel active subspaces (Romor, Tezzele, Lario and Rozza, 2022).

Each gradient is lifted to the shortest q with ∇Φ q = ∇u, and the features are the leading
eigenvectors of E[q qᵀ].
"""

import numpy as np
from scipy.linalg import eigh

from otpoincare.core.arrays import Array, chunks
from otpoincare.core.runs import Runs
from otpoincare.features.fourier.fourier_basis import FourierBasis
from otpoincare.poincare.subspace import with_fixed_signs

_GUARD = 1e-13


def lifted_gradients(basis: FourierBasis, runs: Runs) -> Array:
    """q = ∇Φᵀ (∇Φ ∇Φᵀ)⁻¹ ∇u for each run and output, (n, q, K)."""
    frequencies, dimension = basis.frequencies, runs.dimension
    lifts = np.empty((len(runs), runs.output_dimension, len(basis)))
    for rows in chunks(len(runs), basis.width + dimension**2):
        slopes = basis.tabulate(runs.points[rows]).slopes.T
        squares = slopes**2
        grams = np.stack([squares @ (w[:, None] * frequencies) for w in frequencies.T], axis=1)
        grams += _GUARD * np.einsum("ndd->n", grams)[:, None, None] * np.eye(dimension)
        multipliers = np.linalg.solve(grams, runs.gradients[rows].mT).mT
        lifts[rows] = np.tensordot(multipliers, frequencies.T, 1) * slopes[:, None]
    return lifts


def leading_lifts(lifts: Array, weights: Array, count: int) -> tuple[Array, Array]:
    """The `count` leading eigenvalues and eigenvectors (K, count) of Σ weight q qᵀ."""
    rows = (lifts * np.sqrt(weights)[:, None, None])[weights > 0].reshape(-1, lifts.shape[2])
    is_wide = count <= len(rows) < rows.shape[1]
    gram = rows @ rows.T if is_wide else rows.T @ rows
    eigenvalues, vectors = eigh(gram, subset_by_index=(len(gram) - count, len(gram) - 1))
    vectors = vectors[:, ::-1]
    if is_wide:
        vectors = np.linalg.qr(rows.T @ vectors)[0]
    return np.maximum(eigenvalues[::-1], 0.0), with_fixed_signs(vectors)

"""What a result offers, as JSON. Only released names are used, so any release can compute it."""

from contextlib import suppress

import numpy as np
import openturns as ot

import otpoincare as otp


def probes(result):
    """Two points among the runs, and one beyond them all."""
    points = np.array(result.getInputSample())
    beyond = points.max(axis=0) + 1.5 * np.ptp(points, axis=0)
    found = np.array([points[:3].mean(axis=0), points[3:5].mean(axis=0), beyond])
    # A categorical input only takes its levels.
    kept = [name == "material" for name in result.getInputSample().getDescription()]
    return np.where(kept, points[:3], found)


def feature_figures(result, points):
    features, terms = result.getFeatureMap(), result.getLeadingTerms(0, 2)
    yield "names", features.getInputDescription()
    yield "law", result.getDistribution().computePDF(points[:2])
    yield "inputs", result.getInputSample()[-2:]
    yield "dropped", result.getDroppedRows()
    yield "loss", result.getPoincareLoss()
    yield "eigenvalues", result.getEigenvalues()
    yield "features", features(points)
    yield "term labels", [term.label for term in terms]
    yield "terms", [term[1:] for term in terms]
    with suppress(ValueError):
        formula = ot.SymbolicFunction(result.getFormulaVariables(), [result.getFormula()])
        yield "formula", formula(points)
    with suppress(ValueError):
        yield "invertible", result.getInvertibleMap()(points)
        yield "inverse", result.getInverseMap()(np.full(points.shape[1], 0.1))


def metamodel_figures(result, points):
    metamodel, candidates = result.getMetaModel(), result.getCandidates()
    yield "outputs", result.getOutputSample()[-2:]
    yield "values", metamodel(points)
    yield "gradient", metamodel.gradient(points[0])
    yield "error", result.getRelativeError()
    yield "residuals", result.getValidation().getResidualSample()[-2:]
    for level in (0.5, 0.999):
        lower, upper = result.computePredictionInterval(points, level)
        yield f"width at {level}", upper - lower
    yield "winner", candidates[0].description
    yield "candidates", [[c.dimension, c.error, c.size, c.weight] for c in candidates[:2]]
    with suppress(NotImplementedError):
        yield "native", result.getNativeMetaModel()(points[:2])


def figures(result):
    """Numbers and texts by name. What the result refuses to give is left out."""
    points = probes(result)
    found = dict(feature_figures(result, points))
    if isinstance(result, otp.PoincareResult):
        found.update(metamodel_figures(result, points))
    return {name: np.array(value).tolist() for name, value in found.items()}


def load(path):
    """Files of features alone have names that start with "features"."""
    kind = otp.PoincareFeatureResult if path.name.startswith("features") else otp.PoincareResult
    return kind.Load(path)

"""From a file of version 1 to the entries of version 2, as plain data.

Version 1 stored the classes of its release by name, and left some numbers to that release's code.
Its constants and its formula for the error are frozen here: never tune them, or share them.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from otpoincare.core.arrays import Array
from otpoincare.storage.entries import Entry, Manifest, resolve

Fields = dict[str, Any]

_CALIBRATION = {"tail_degrees": 3.0}
_COORDINATES = {"least_tail": 1e-15, "log_reach": 30.0}
_SATURATION = {"width": 0.02, "tail": 0.5, "slope_error": 0.01, "slope_error_growth": 2.0}
_WARP = {"power": 5}
_JITTER = 2e-17
_ROUND_OFF = 1e4 * np.finfo(float).eps
_FORECAST_SHARE = 2 / 3
_MEDIAN_TO_DEVIATION = 1.48


def migrate(manifest: Manifest, array: Callable[[str], np.ndarray]) -> Entry:
    """The root entry, given the array of each name."""
    objects: dict[int, Any] = {}
    for index, item in enumerate(manifest["objects"]):
        if "record" in item:
            fields = {name: resolve(v, objects, array) for name, v in item["fields"].items()}
            objects[index] = _record(item["record"], fields)
        elif "function" in item:
            objects[index] = Entry("function", {"xml": item["function"]})
        else:
            objects[index] = resolve(item.get("distribution", item), objects, array)
    return resolve(manifest["root"], objects, array)


def _record(name: str, fields: Fields) -> Entry:
    if name not in _RECORDS:
        return Entry("extension", {"name": name, "attributes": tuple(fields.items())})
    kind, *steps = _RECORDS[name]
    for step in steps:
        fields = step(fields)
    return Entry(kind, {label: value for label, value in fields.items() if value is not None})


def _rename(**names: str) -> Callable[[Fields], Fields]:
    return lambda fields: {names.get(name, name): value for name, value in fields.items()}


def _add(constants: Fields) -> Callable[[Fields], Fields]:
    return lambda fields: fields | constants


def _absorb(name: str) -> Callable[[Fields], Fields]:
    """Replace a field that holds a record by that record's own fields."""
    return lambda fields: {k: v for k, v in fields.items() if k != name} | fields[name].fields


def _runs(fields: Fields) -> Fields:
    runs = {name: fields[name] for name in ("points", "values", "gradients", "weights")}
    if not fields["has_gradient"].all():
        runs["gradients"] = np.where(
            fields["has_gradient"][:, None, None], runs["gradients"], np.nan
        )
    return runs


def _law(fields: Fields) -> Fields:
    recipes = {"Parameters": "parameters", "Study": "xml"}
    return fields | {"recipe": recipes.get(fields["recipe"], fields["recipe"])}


def _kernel(fields: Fields) -> Fields:
    """It was None, a name, or the p of Matérn p + 1/2."""
    old, names = (
        fields["kernel"],
        {None: "gaussian", "inverse multiquadric": "inverse_multiquadric"},
    )
    return fields | {"kernel": (names[old],) if old in names else ("matern", old + 0.5)}


def _jitter(fields: Fields) -> Fields:
    return fields | {"jitter": _JITTER * (len(fields["noise"]) + 100)}


def _shared_weights(fields: Fields) -> Fields:
    return fields | {"weights": fields["weights"][:, None]}


def _variance(study: Fields) -> Fields:
    """Variances did not hold the number of inputs."""

    @cache
    def completed(variance: Entry) -> Entry:
        fields = variance.fields
        if variance.kind == "mean":
            return Entry("mean", fields | {"parts": tuple(map(completed, fields["parts"]))})
        return Entry(variance.kind, fields | {"dimension": len(study["input_names"])})

    return _rename(doubt="variance")(study | {"doubt": completed(study["doubt"])})


def _validation(fields: Fields) -> Fields:
    return {
        "held_out_rows": fields["rows"],
        "held_out_predictions": fields["predictions"],
        "errors": _relative_errors(fields),
        "scores": np.abs(fields["errors"]) / fields["spreads"],
        "score_weights": fields["weights"],
        "least_radii": _ROUND_OFF * fields["deviations"],
        "candidates": fields["candidates"],
        "is_stopped": fields["is_stopped"],
    }


def _relative_errors(fields: Fields) -> Array:
    """The held-out error, raised towards the final model's own forecast, then capped twice."""
    residuals, spreads, weights = fields["errors"], fields["spreads"], fields["weights"]
    deviations = fields["deviations"]

    def root_mean_square(numbers: Array) -> Array:
        return np.sqrt(np.average(numbers**2, axis=0, weights=weights))

    errors = root_mean_square(residuals / deviations)
    if fields.get("final_spreads") is not None:
        scores, unit = np.abs(residuals) / spreads, spreads.max(axis=0)
        overall = root_mean_square(residuals / unit) / root_mean_square(spreads / unit)
        median = np.quantile(scores, 0.5, axis=0, weights=weights, method="inverted_cdf")
        least = np.minimum(root_mean_square(scores), overall)
        factors = np.maximum(least, _MEDIAN_TO_DEVIATION * median)
        forecasts = factors * fields["final_spreads"] / deviations
        errors = np.maximum(errors, errors ** (1 - _FORECAST_SHARE) * forecasts**_FORECAST_SHARE)
        if np.isfinite(margin := fields.get("forecast_margin", np.inf)):
            errors = np.minimum(errors, margin * forecasts)
    if fields.get("ceilings") is not None:
        errors = np.minimum(errors, fields["ceilings"] / deviations)
    return errors


#: For each record, its kind in version 2 and the steps that give its fields. An empty kind marks a
#: record that its owner absorbs.
_RECORDS: dict[str, tuple[Any, ...]] = {
    "Study": ("result", _absorb("reduction"), _absorb("validation"), _variance),
    "Reduction": ("result", _absorb("campaign")),
    "Campaign": ("",),
    "Validation": ("", _validation, _add(_CALIBRATION)),
    "Candidate": ("candidate",),
    "Features": ("features",),
    "Runs": ("runs", _runs),
    "DeferredRuns": ("runs", _runs),
    "StoredLaw": ("distribution", _law),
    "AffineMap": ("affine",),
    "AffineProfile": ("affine",),
    "BasisExpansion": ("expansion",),
    "JointProfile": ("expansion", _rename(kernel="basis")),
    "KernelExpansion": ("radial", _rename(smoothness="kernel"), _kernel),
    "KernelFit": ("radial", _absorb("expansion"), _rename(outputs="values"), _jitter),
    "ChaosFit": ("chaos", _rename(uncertainty="covariance_root", outputs="values")),
    "StandardCoordinates": (
        "standardisation",
        _rename(recurrences="polynomials"),
        _add(_COORDINATES),
    ),
    "CouplingNetwork": ("coupling_network",),
    "Saturation": ("saturation", _add(_SATURATION)),
    "TamedProfile": ("saturation", _absorb("saturation"), _rename(inner="profile")),
    "WarpedFit": ("warp", _rename(inner="profile"), _add(_WARP)),
    "Composition": ("composition",),
    "PhysicalInputs": ("inverse", _rename(coordinates="map")),
    "InverseNetwork": ("inverse", _rename(network="map")),
    "SideBySide": ("stack",),
    "ProfileStack": ("stack",),
    "BlendedProfile": ("mean", _rename(profiles="parts", selectors="inputs")),
    "MeanDoubt": ("mean", _shared_weights),
    "ProfileDoubt": ("profile_variance",),
    "JointDoubt": ("linearised_variance", _rename(basis="feature_basis", kernel="profile_basis")),
    "Recurrences": ("polynomials",),
    "PolynomialBasis": ("polynomials", _absorb("recurrences")),
    "Eigenkernel": ("hermite_functions",),
    "FourierBasis": ("cosines", _rename(recurrences="polynomials")),
    "UserBasis": ("functions", _rename(physical="inputs")),
}

"""Fit one half of the gate with the package in the working directory, on all cores."""

import json
import logging
import math
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import openturns as ot
from threadpoolctl import threadpool_limits

import otpoincare as otp
from benchmarks.gate.trials import Data, Trial, test_set, trials, values_only
from benchmarks.timing import fitted
from otpoincare.core.arrays import Array
from otpoincare.features.linear import AllInputs

_INTERVAL_POINTS, _BAND_POINTS = 2_000, 500
#: The third and the third last of this many draws hold exactly 95% between them.
_DRAW_COUNT = 119

Record = dict[str, Any]


def measure(trial: Trial) -> Record:
    """A failure counts as an infinite error, so that it shows in the report."""
    record = {"name": trial.name, "seed": trial.seed, "kind": trial.kind}
    try:
        return record | _figures(trial)
    except Exception as failure:
        return record | {"error": math.inf, "failure": repr(failure)}


def _figures(trial: Trial) -> Record:
    data, (points, values) = trial.data(), test_set(trial.case)
    values = values.reshape(len(points), -1)

    def error(result: otp.PoincareResult) -> float:
        misses = (np.array(result.getMetaModel()(points)) - values) / values.std(axis=0)
        return float(np.sqrt(np.mean(misses**2)))

    start = time.process_time()
    result = _fit(data, trial.seed)
    record = {"seconds": time.process_time() - start, "error": error(result)}
    kriging = {"FeatureSpace": AllInputs(), "Refinement": "None", "Profile": otp.KrigingProfile()}
    record["kriging"] = error(_fit(data, trial.seed, **kriging))
    if trial.kind == "faulty gradients":
        record["values alone"] = error(_fit(values_only(data), trial.seed))
    record["reported"] = float(np.sqrt(np.mean(np.square(result.getRelativeError()))))
    record["coverage"] = _share(
        values, *result.computePredictionInterval(points[:_INTERVAL_POINTS])
    )
    if hasattr(result, "sampleMetaModels"):
        draws = [draw(points[:_BAND_POINTS]) for draw in result.sampleMetaModels(_DRAW_COUNT)]
        record["band coverage"] = _share(values, *np.sort(draws, axis=0)[[2, -3]])
    return record | {"dimension": result.getFeatureDimension(), "warnings": result.getWarnings()}


def _fit(data: Data, seed: int, **settings: Any) -> otp.PoincareResult:
    """As a user who drops failed runs, and who insists when the gradients are refused."""
    ot.RandomGenerator.SetSeed(seed)
    fit = partial(fitted, otp.PoincareAlgorithm, *data, DropFailedRuns=True, **settings)
    try:
        return fit()
    except ValueError as refusal:
        if "setCheckGradients" not in str(refusal):
            raise
        return fit(CheckGradients=False)


def _share(values: Array, lower: Any, upper: Any) -> float:
    values = values[: len(lower)]
    return float(np.mean((np.array(lower) <= values) & (values <= np.array(upper))))


def _measure_at(half: str, position: int) -> Record:
    logging.disable(logging.WARNING)
    with threadpool_limits(1):
        return measure(trials(half)[position])


def main(half: str, path: Path) -> None:
    """Go on after the fits that the file already holds."""
    done = len(path.read_text().splitlines()) if path.exists() else 0
    with ProcessPoolExecutor() as pool, path.open("a") as file:
        for record in pool.map(partial(_measure_at, half), range(done, len(trials(half)))):
            print(json.dumps(record), file=file, flush=True)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))

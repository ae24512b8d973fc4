"""A whole study under each law of the catalogue: python -m benchmarks.laws [NAME ...]

Each law has a process of its own. A line gives what each step found, or why it refused.
"""

import argparse
import logging
import pickle
import signal
import time
from collections.abc import Callable, Iterator
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import openturns as ot

import otpoincare as otp
from benchmarks.law_catalogue import LAWS
from otpoincare.laws.draws import draw

_SIZE = 24


def steps(law: ot.Distribution) -> Iterator[tuple[str, Callable[[], Any]]]:
    names = [f"x{index}" for index in range(law.getDimension())]
    points = draw(law, 300)
    scales = np.ptp(np.quantile(points, [0.05, 0.95], axis=0), axis=0)
    terms = [f"{x}*{1 / (scale or 1):.1e}" for x, scale in zip(names, scales, strict=True)]
    model = ot.SymbolicFunction(names, [f"atan({'+'.join(terms)})"])
    algorithm = otp.PoincareAlgorithm.FromModel(model, law, _SIZE)
    algorithm.setFeatureSpace(otp.PolynomialFeatures(2))
    algorithm.setFeatureDimension(1)
    algorithm.setRefinement("None")
    algorithm.setProfile(otp.ChaosProfile(5))
    algorithm.run()
    result, truth = algorithm.getResult(), np.array(model(points))
    predictions = np.array(result.getMetaModel()(points))
    sensitivity = otp.PoincareSensitivity(result)
    sensitivity.setSampleSize(256)

    def reloaded() -> str:
        with TemporaryDirectory() as folder:
            result.save(Path(folder, "result.otp"))
            copy = otp.PoincareResult.Load(Path(folder, "result.otp"))
        otp.proposePoints(copy, 2)
        return f"{np.abs(copy.getMetaModel()(points) - predictions).max():.0e}"

    yield "distinct", lambda: len(np.unique(result.getInputSample(), axis=0))
    yield "error", lambda: f"{np.sqrt(np.mean((predictions - truth) ** 2)) / truth.std():.0e}"
    yield "reported", lambda: f"{result.getRelativeError()[0]:.0e}"
    yield "summary", lambda: len(repr(result))
    yield "proposals", lambda: len(np.unique(otp.proposePoints(result, 4), axis=0))
    yield "pickle", lambda: pickle.loads(pickle.dumps(result)).getFeatureDimension()
    yield "reloaded", reloaded
    yield "Shapley", lambda: f"{sensitivity.getShapleyEffects()[0]:.2f}"
    if law.hasIndependentCopula():
        yield "constant", lambda: f"{otp.computePoincareConstant(law.getMarginal(0)):.3g}"
        yield "graph", lambda: len(sensitivity.drawSobolIndices().getDrawables())


def study(name: str, seconds: float) -> None:
    signal.setitimer(signal.ITIMER_PROF, seconds)
    print(f"\n{name}:", end="", flush=True)
    for label, step in steps(ot.Distribution(LAWS[name]())):
        try:
            outcome = step()
        except Exception as error:
            outcome = f"[{type(error).__name__}: {str(error)[:110]}]"
        print(f" {label} {outcome},", end="", flush=True)
    print(f" {time.process_time():.1f} s", end="", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(LAWS))
    parser.add_argument("--seconds", type=float, default=120.0, help="processor time for a law")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    ot.Log.Show(ot.Log.NONE)
    for name in arguments.names:
        process = get_context("fork").Process(target=study, args=(name, arguments.seconds))
        process.start()
        process.join()
        if process.exitcode:
            print(f" UNFINISHED ({process.exitcode})", end="", flush=True)
    print()


if __name__ == "__main__":
    main()

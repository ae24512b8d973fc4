"""How often a descent from the active subspace finds the feature of sin_norm: ours and tensap's.

The basis is that of total degree 2, which holds the feature.
"""

import contextlib
import io

from threadpoolctl import threadpool_limits

from benchmarks.cases import CASES
from benchmarks.published import REPETITIONS, standard_runs
from benchmarks.tensap_loss import relative_loss, tensap_loss
from benchmarks.timing import print_table
from otpoincare.features.linear import active_coefficients
from otpoincare.features.space import FeatureTask
from otpoincare.laws.coordinates import standard_coordinates
from otpoincare.numerics.polynomials.index_sets import hyperbolic_set
from otpoincare.numerics.polynomials.polynomial_basis import PolynomialBasis
from otpoincare.poincare.descent import minimise_loss
from otpoincare.poincare.loss import gradient_energy

_FOUND = 1e-8


def successes(size: int, seed: int) -> tuple[bool, bool]:
    case = CASES["sin_norm"]
    design = case.draw(size, seed)
    coordinates = standard_coordinates(case.distribution, design.points)
    runs = standard_runs(design, coordinates)
    task = FeatureTask(runs, coordinates.recurrences, 1)
    tabulation = task.tabulate(PolynomialBasis(task.recurrences, hyperbolic_set(8, 2, 1.0)))
    ours = minimise_loss(tabulation, active_coefficients(task, len(tabulation.basis)))
    peer = tensap_loss(runs.points, runs.gradients[:, 0], 2)
    with contextlib.redirect_stdout(io.StringIO()):
        theirs = peer.minimize_pymanopt(m=1, init_method="active_subspace", seed=0)[0]
    our_loss = tabulation.loss(ours) / gradient_energy(runs)
    return our_loss < _FOUND, relative_loss(peer, theirs) < _FOUND


def main() -> None:
    rows = []
    with threadpool_limits(1):
        for size in (50, 100):
            ours, theirs = zip(*(successes(size, seed) for seed in range(REPETITIONS)), strict=True)
            rows.append({"n": size, "ours": sum(ours), "tensap": sum(theirs)})
    print_table(f"Designs out of {REPETITIONS} where J falls below {_FOUND:g}", rows)


if __name__ == "__main__":
    main()

"""Fits with the derivatives of half of the inputs, beside fits with none and with all.

python -m benchmarks.partial_gradients [--half report] [--designs 2]
"""

import numpy as np

from benchmarks.gate.trials import published_cases
from benchmarks.timing import print_table
from benchmarks.values_only import design, errors_by_design, our_error, parse_arguments


def _errors(half: str, name: str, seed: int) -> list[float]:
    """With no derivative, with those of a random half of the inputs, and with all."""
    case = published_cases(half)[name]
    data = design(case, seed)
    dimension = data.points.shape[1]
    is_unknown = np.random.default_rng(seed).permutation(dimension) < dimension // 2
    tables = None, np.where(is_unknown, np.nan, data.gradients), data.gradients
    return [our_error(case, data._replace(gradients=table), seed) for table in tables]


def main(halves: list[str], count: int) -> None:
    errors = {half: errors_by_design(_errors, half, count) for half in halves}
    rows = [
        {"function": name, "design": str(seed)}
        | {label: f"{error:.2g}" for label, error in zip(("none", "half", "all"), row, strict=True)}
        for half in halves
        for name, table in zip(published_cases(half), errors[half], strict=True)
        for seed, row in enumerate(table)
    ]
    print_table("Errors, by the derivatives that are given", rows)
    none, some, whole = np.vstack(list(errors.values())).reshape(-1, 3).T
    rows = [
        {
            "tolerance": f"{slack - 1:.0%}",
            "no worse than none": f"{np.mean(some <= slack * none):.0%}",
            "no better than all": f"{np.mean(slack * some >= whole):.0%}",
            "between": f"{np.mean((some <= slack * none) & (slack * some >= whole)):.0%}",
        }
        for slack in (1.0, 1.1)
    ]
    print_table(f"Shares of {len(some)} fits with half of the derivatives", rows)


if __name__ == "__main__":
    main(*parse_arguments(__doc__, designs=2))

"""Write the stored files of today's format: ``python -m tests.storage.write_files``.

It fits `CASES`, and saves the other results of older versions again.
Files that exist are left alone. Nothing is written if some row is still in no file: add a case.
"""

import json
import sys
from pathlib import Path

from otpoincare.laws.deferred_runs import DeferredRuns
from otpoincare.profiles.kernel.expansion import KernelExpansion
from otpoincare.storage.archive import VERSION
from otpoincare.storage.schema import KINDS, kind_of
from tests.storage.cases import CASES
from tests.storage.figures import figures, load

FILES = Path(__file__).parent / "files"
#: No result holds these as entries of their own. Other rows have the same fields.
UNUSED = {DeferredRuns, KernelExpansion}


def rows(item):
    """The classes of the rows of the schema that store this."""
    if isinstance(item, tuple):
        return set().union(*map(rows, item))
    kind = kind_of(item)
    return {kind.cls} | rows(tuple(kind.stored(item).values())) if kind else set()


def lacking(results):
    roots = tuple(getattr(result, "_study", result._reduction) for result in results)
    return {kind.cls for kind in KINDS} - UNUSED - rows(roots)


def write(folder):
    kept = {path.stem: load(path) for path in folder.glob("*.otp")}
    older = {path.stem: load(path) for path in sorted(FILES.glob("*/*.otp"))}
    results = older | {name: case() for name, case in CASES.items() if name not in kept} | kept
    if missed := lacking(results.values()):
        sys.exit(f"No file holds {sorted(cls.__name__ for cls in missed)}. Add to cases.py.")
    folder.mkdir(exist_ok=True)
    expected = json.loads((folder / "figures.json").read_text()) if kept else {}
    for name in sorted(results.keys() - kept.keys()):
        results[name].save(folder / f"{name}.otp")
        expected[name] = figures(results[name])
    lines = [f"{json.dumps(name)}: {json.dumps(found)}" for name, found in expected.items()]
    (folder / "figures.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    write(FILES / f"version{VERSION}")

"""Compare the default fit of two commits. Fits already in benchmarks/results/ are not repeated."""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.gate.measure import Record
from benchmarks.gate.scorecard import print_cases, print_scorecard
from benchmarks.records import FOLDER

_BENCHMARKS = Path(__file__).parents[1]


def records_of(commit: str, half: str) -> list[Record]:
    """That commit's package, on today's gate. Commits with the same package share their fits."""
    tree = _git("rev-parse", "--short=12", f"{commit}:otpoincare").decode().strip()
    FOLDER.mkdir(exist_ok=True)
    path = FOLDER / f"gate-{half}-{tree}.jsonl"
    with TemporaryDirectory() as folder:
        archive = Path(folder, "package.tar")
        archive.write_bytes(_git("archive", commit, "otpoincare"))
        shutil.unpack_archive(archive, folder, filter="data")
        shutil.copytree(_BENCHMARKS, Path(folder, "benchmarks"))
        command = [sys.executable, "-m", "benchmarks.gate.measure", half, str(path)]
        subprocess.run(command, cwd=folder, check=True)
    return [json.loads(line) for line in path.read_text().splitlines()]


def _git(*arguments: str) -> bytes:
    return subprocess.check_output(["git", *arguments], cwd=_BENCHMARKS.parent)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.gate", description=__doc__)
    parser.add_argument("old", help="a commit")
    parser.add_argument("new", nargs="?", default="HEAD", help="another, by default HEAD")
    parser.add_argument(
        "--half",
        choices=["tune", "report"],
        default="tune",
        help='"report" is for final figures only: choose no setting by it',
    )
    parser.add_argument("--cases", action="store_true", help="list each fit too")
    arguments = parser.parse_args()
    old, new = (records_of(commit, arguments.half) for commit in (arguments.old, arguments.new))
    if arguments.cases:
        print_cases(old, new)
    print_scorecard(f"{arguments.old} and {arguments.new}, half {arguments.half!r}", old, new)


if __name__ == "__main__":
    main()

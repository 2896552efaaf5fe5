"""`python -m bench.corpus`: examines ortmem on the corpus, or with --truth measures the pages without it."""

import argparse
import sys
import traceback
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from bench.common import tell
from bench.corpus import table
from bench.corpus.exam import TIME_CAP_S, Outcome, examine
from bench.corpus.packages import FORMS, Form, Package, packages, truth_of
from bench.corpus.truth import measure_truth


def main() -> int:
    known = packages()
    parser = argparse.ArgumentParser(prog="python -m bench.corpus", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="PACKAGE", help=f"Default: all of {', '.join(known)}.")
    parser.add_argument("--form", choices=FORMS, help="Default: both.")
    parser.add_argument("--steps", type=int, help="Measured steps. Default: each package's own number.")
    parser.add_argument("--cap", type=float, default=TIME_CAP_S, help="The seconds that ortmem gets for a row.")
    parser.add_argument("--out", type=Path, help="A new folder for the results. Default: one in reports/.")
    parser.add_argument("--truth", action="store_true", help="Measure in a plain browser, without ortmem.")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in known]:
        parser.error(f"The corpus has no {', '.join(unknown)}. It has {', '.join(known)}.")
    if arguments.out and arguments.out.exists():
        parser.error(f"{arguments.out} exists already. Name a new folder.")
    forms = [form for form in FORMS if arguments.form in (None, form)]
    rows = [(known[name], form) for name in arguments.names or known for form in forms]
    if arguments.truth:
        for package, form in rows:
            print(*measure_truth(package, form, arguments.steps or package.truth_steps), sep="\n", flush=True)
        return 0
    folder = arguments.out or Path("reports", f"corpus-{datetime.now():%Y-%m-%d-%H%M%S}")
    return _examine_all(rows, folder, arguments.steps, arguments.cap)


def _examine_all(rows: Sequence[tuple[Package, Form]], folder: Path, steps: int | None, cap: float) -> int:
    tell(f"Each row's results go to {folder}. A package is installed when it is first needed.")
    print(table.heading(), flush=True)
    outcomes = []
    for package, form in rows:
        try:
            outcome = examine(package, form, folder / f"{package.name}-{form}", steps or package.steps, cap)
        except Exception:  # a page that cannot be built, or fails in a plain browser, must not cost the other rows
            tell(traceback.format_exc())
            outcome = Outcome(package, form, truth_of(package, form), {"verdict": "not run"})
        outcomes.append(outcome)
        print(table.row(outcome), flush=True)
    print(f"\n{table.score_in_words(outcomes)}")
    return 0 if table.Score.of(outcomes).passes else 1


if __name__ == "__main__":
    sys.exit(main())

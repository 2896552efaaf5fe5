"""`python -m bench [PART ...]` measures ortmem against its targets, and prints a Markdown table."""

import argparse
import compileall
import os
import platform
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import psutil

import ortmem
from bench import accuracy, families, holders, peers, real, soak, speed
from bench.common import Row
from ortmem.jobs import doctor
from ortmem.util.units import format_size

Parts = dict[str, Callable[[], Iterator[Row]]]
RATIOS: Parts = {
    "run": speed.short_run,
    "default": speed.default_run,
    "api": speed.python_api,
    "fixture": speed.fixture,
    "sweep": speed.sweep,
    "search": real.search,
    "react": real.react,
    "voice": real.voice,
    "whisper": real.whisper,
    "corpus": real.corpus,
    "line": speed.first_line,
    "line-fuite": peers.first_line_beside_fuite,
    "fuite": peers.beside_fuite,
    "memlab": peers.beside_memlab,
    "sample": speed.heap_sample,
    "help": speed.help_text,
    "scaling": speed.scaling,
}
ACCURACY: Parts = {
    "alarms": accuracy.false_alarms,
    "misses": accuracy.misses,
    "families": partial(families.accuracy, "run"),
    "apps": partial(families.accuracy, "app"),
    "frames": families.frame_loops,
    "holders": holders.holders,
    "soak": soak.soak,
}
PARTS = RATIOS | ACCURACY


def main() -> int:
    """Exits with 1 if a target is missed."""
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}. Default: the ratios.")
    parser.add_argument("--accuracy", action="store_true", help=f"By default, run {', '.join(ACCURACY)}.")
    arguments = parser.parse_args()
    names = arguments.parts or list(ACCURACY if arguments.accuracy else RATIOS)
    if unknown := set(names) - PARTS.keys():
        parser.error(f"no part is called {min(unknown)}. Choose from {', '.join(PARTS)}.")
    compileall.compile_dir(Path(ortmem.__file__).parent, quiet=1)  # as an installed package is
    browser = Path(doctor.check_all(None)[0].detail).name
    machine = f"{os.cpu_count()} cores, {format_size(psutil.virtual_memory().total)}, {platform.machine()}"
    print(f"{browser}, Python {platform.python_version()}, {platform.system()}, {machine}\n")
    print("| What | Target | Measured | Met | Method |\n| --- | --- | --- | --- | --- |", flush=True)
    missed = False
    for name in names:
        for row in PARTS[name]():
            cells = [row.what, row.target, row.measured, "yes" if row.met else "**no**", row.method]
            print(f"| {' | '.join(cells)} |", flush=True)
            missed |= not row.met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())

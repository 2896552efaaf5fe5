"""Measures what each page really does with memory. truths.toml is written from what this prints."""

from collections.abc import Iterator

from bench.corpus.gauges import BYTE_GAUGES, Gauges
from bench.corpus.packages import Form, Package
from bench.corpus.plain import address_of, plain_tab

WARMUP = 40
_PARTS = 4
# V8 compiles into the JavaScript heap for hundreds of steps, which would look like a leak of 1 KiB a step.
_INTERPRET_ONLY = "--js-flags=--no-sparkplug --no-maglev --no-turbofan --no-flush-bytecode"


def measure_truth(package: Package, form: Form, steps: int) -> Iterator[str]:
    """A line for each gauge that moved. A leak has one rate in all parts of the run, and a warm-up slows down."""
    length = max(1, steps // _PARTS)
    with address_of(package, form) as url, plain_tab([] if package.needs_compilers else [_INTERPRET_ONLY]) as tab:
        gauges = Gauges(tab.page, has_threads=package.isolate)
        tab.load(url)
        readings = []
        for part in (WARMUP, *[length] * _PARTS):
            tab.steps_by_script(part)
            readings.append(gauges.read())
    for reading in readings:
        reading["all bytes"] = sum(reading[gauge] for gauge in BYTE_GAUGES)
    yield f"{package.name}, {form}: growth per step in {_PARTS} parts of {length} steps, and in all of them"
    for gauge in readings[0]:
        levels = [reading[gauge] for reading in readings]
        if len(set(levels)) > 1 or gauge == "own_counter":
            rates = [(levels[part + 1] - levels[part]) / length for part in range(_PARTS)]
            figures = "".join(f"{rate:>13,.1f}" for rate in (*rates, sum(rates) / _PARTS))
            yield f"  {gauge:<14}{figures}   from {levels[0]:,}"

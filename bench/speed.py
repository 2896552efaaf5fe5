"""How long ortmem takes, as a ratio to a yardstick that is timed in turns with it."""

import json
import os
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import onnx
import psutil
from onnx import TensorProto, helper, numpy_helper
from playwright.sync_api import sync_playwright

from bench.common import PAGES, RELEASES, VERSION, Row, measure, served, tell
from ortmem.analysis.steps.schedule import DEFAULT_STEPS
from ortmem.inputs.builds.catalog import Catalog
from ortmem.inputs.builds.fetch import fetch
from ortmem.inputs.models import generated
from ortmem.measure.engines.chromium.find import first_that_starts
from ortmem.measure.engines.chromium.flags import flags_for
from ortmem.schema.trial import DEFAULT_WARMUP, Provider
from ortmem.util.units import MIB, format_size

Command = Sequence[object]

_HERE = Path(__file__).parent
ORTMEM = Path(sysconfig.get_path("scripts")) / "ortmem"
TARGET = 1.25
_BLOCKS = 100_000
_LAYER = 1024
_LAYER_BYTES = 4 * _LAYER**2


class Cost(NamedTuple):
    """Of a command: its time, and the most memory that its own process was seen to hold."""

    seconds: float
    private: float
    """Without the pages of files that it maps, which are the system's cache and no copy."""


def short_run() -> Iterator[Row]:
    """The main job, as a whole process."""
    bare, own = in_turns(5, _bare(VERSION, 20), _run("--steps", 20))
    yield ratio_row("`ortmem run --steps 20`, against the bare loop", own, bare, TARGET, _method(20, 5))


def default_run() -> Iterator[Row]:
    bare, own = in_turns(3, _bare(VERSION, DEFAULT_STEPS), _run())
    yield ratio_row("`ortmem run`, against the bare loop", own, bare, TARGET, _method(DEFAULT_STEPS, 3))


def python_api() -> Iterator[Row]:
    """The main job, from a script."""
    script = f"import ortmem; ortmem.run(ort='{VERSION}', steps=20)"
    bare, own = in_turns(3, _bare(VERSION, 20), [sys.executable, "-c", script])
    yield ratio_row("`ortmem.run(steps=20)`, against the bare loop", own, bare, TARGET, _method(20, 3))


def fixture() -> Iterator[Row]:
    """A whole run of pytest, on a page with no leak."""
    with served(PAGES / "growth") as url:
        pytest = [sys.executable, "-m", "pytest", "--base-url", url, "-c", os.devnull, "-p", "no:cacheprovider"]
        tests = (f"{_HERE / 'clicking.py'}::{name}" for name in ("test_bare", "test_measured"))
        bare, own = in_turns(3, *([*pytest, test] for test in tests))
    yield ratio_row(
        "A test with `memory.assert_no_leak`, against one that only clicks", own, bare, TARGET, _method(20, 3)
    )


def sweep() -> Iterator[Row]:
    """The same on every release. The bare loop too has one browser for them all."""
    bare, own = in_turns(1, _bare(RELEASES, 20), _run("--steps", 20, ort=RELEASES))
    what = f"A sweep of {len(Catalog().resolve(RELEASES))} releases, against the bare loop on each"
    yield ratio_row(what, own, bare, TARGET, _method(20, 1))


def first_line() -> Iterator[Row]:
    """How long a user waits for the line of a plain leak, with no flag but the step."""
    with served(_HERE / "short_page") as url:
        bare = [sys.executable, _HERE / "bare_app.py", *browser_of("webgpu"), url, 31, "#go", "#done"]
        turns = [(cost_of(bare), until_a_line([ORTMEM, "app", url, "--click", "#go"])) for _ in range(5)]
    yardstick, own = (Cost(median(each.seconds for each in side), 0) for side in zip(*turns, strict=True))
    what = "Default settings, to a named line, against a bare script of 31 clicks"
    yield ratio_row(what, own, yardstick, 2, turns_in_words(5))


def until_a_line(command: Command) -> Cost:
    """From its start until it names the statement that adds to a holder. It is then interrupted."""
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
        with subprocess.Popen(list(map(str, command)), cwd=folder, **pipes) as process:
            has_a_line = any(" is added at " in line for line in process.stdout or ())
            seconds = time.perf_counter() - began
            process.terminate()
            process.communicate()
    if not has_a_line:
        raise SystemExit(f"No line was named by {command}.")
    return Cost(seconds, 0)


def _method(steps: int, rounds: int) -> str:
    return f"{DEFAULT_WARMUP + steps} cycles on each side; {turns_in_words(rounds)}"


def turns_in_words(rounds: int) -> str:
    return f"the median of {rounds} turns" if rounds > 1 else "one turn"


def heap_sample() -> Iterator[Row]:
    """All the meters that the page reads by itself, the heap walk among them."""
    (result,) = measure(scenario=_HERE / "blocks.mjs", params={"blocks": _BLOCKS}, steps=3, warmup=0)
    milliseconds, blocks = result["figures"]["sample_ms"], result["final"]["wasm_blocks"]
    yield Row(f"One heap sample at {blocks:,} blocks", "under 5 ms", f"{milliseconds:.1f} ms", milliseconds < 5)


def help_text() -> Iterator[Row]:
    """How long a user waits for the least."""
    typer, own = in_turns(21, [sys.executable, "-c", "import typer"], [ORTMEM, "--help"])
    yield ratio_row("`ortmem --help`, against importing typer", own, typer, 2, turns_in_words(21))


def scaling() -> Iterator[Row]:
    """Ten times the steps, and ten times the model."""
    few, many = in_turns(1, _run("--steps", 200), _run("--steps", 2000))
    yield ratio_row("2,000 steps, against 200", many, few, 10, turns_in_words(1))
    with tempfile.TemporaryDirectory() as folder:
        models = [_write_model(Path(folder), layers) for layers in (10, 100)]
        small, large = in_turns(1, *(_run(model, "--steps", 20) for model in models))
    yield ratio_row(
        f"A model of {format_size(100 * _LAYER_BYTES)}, against a tenth of it", large, small, 10, turns_in_words(1)
    )
    more, weights = large.private - small.private, 90 * _LAYER_BYTES
    what = f"Python's private memory for those {format_size(weights)} more of weights"
    yield Row(what, "no copy", f"{more / MIB:+.1f} MiB", more < weights / 10)


def _run(*arguments: object, ort: str = VERSION) -> Command:
    return [ORTMEM, "run", "--ort", ort, "--exit-zero", *arguments]


def _bare(spec: str, steps: int) -> Command:
    folders = [fetch(build, "default").folder for build in Catalog().resolve(spec)]
    cycles = DEFAULT_WARMUP + steps
    return [sys.executable, _HERE / "bare.py", *browser_of("wasm"), generated.path("matmul"), cycles, *folders]


def browser_of(provider: Provider, more: Sequence[str] = ()) -> tuple[str, str]:
    """The program that ortmem starts, and its flags as JSON."""
    with sync_playwright() as playwright:
        return str(first_that_starts(playwright.chromium)), json.dumps(flags_for(provider, more=more))


def in_turns(rounds: int, *commands: Command) -> list[Cost]:
    """Each command's median. Taking turns spreads whatever else the machine does over them all."""
    costs = [[cost_of(command) for command in commands] for _ in range(rounds)]
    tell(f"seconds: {[[round(cost.seconds, 2) for cost in turn] for turn in costs]}")
    return [Cost(*map(median, zip(*own, strict=True))) for own in zip(*costs, strict=True)]


def cost_of(command: Command, *, may_fail: bool = False) -> Cost:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as printed:
        began, private = time.perf_counter(), 0
        process = psutil.Popen(list(map(str, command)), cwd=folder, stdout=printed, stderr=printed)
        while process.poll() is None:
            with suppress(psutil.Error):
                memory = process.memory_info()
                private = max(private, memory.rss - getattr(memory, "shared", 0))
            time.sleep(min(0.02, (time.perf_counter() - began) / 100))
        cost = Cost(time.perf_counter() - began, private)
        if process.returncode and not may_fail:
            printed.seek(0)
            tell(printed.read().decode(errors="replace"))
            raise subprocess.CalledProcessError(process.returncode, process.args)
    return cost


def ratio_row(what: str, own: Cost, yardstick: Cost, most: float | None, method: str) -> Row:
    ratio = own.seconds / yardstick.seconds
    measured = f"{ratio:.2f}x ({own.seconds:.3g} s against {yardstick.seconds:.3g} s)"
    return Row(what, f"at most {most:g}x" if most else "none", measured, not most or ratio <= most, method)


def _write_model(folder: Path, layers: int) -> Path:
    names = [f"h{layer}" for layer in range(layers + 1)]
    nodes = [helper.make_node("MatMul", [names[i], f"w{i}"], [names[i + 1]]) for i in range(layers)]
    random = np.random.default_rng(0)
    weights = [numpy_helper.from_array(random.random((_LAYER, _LAYER), np.float32), f"w{i}") for i in range(layers)]
    first, last = ([helper.make_tensor_value_info(names[end], TensorProto.FLOAT, [1, _LAYER])] for end in (0, -1))
    graph = helper.make_graph(nodes, "layers", first, last, weights)
    path = folder / f"{layers}.onnx"
    onnx.save(helper.make_model(graph, ir_version=7, opset_imports=[helper.make_opsetid("", 13)]), path)
    return path

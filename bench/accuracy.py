"""How often a verdict is wrong, and by how much a size is."""

import os
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from bench import cases
from bench.common import Row, measure, tell

_EXACT_SHARE, _EXACT_BYTES, _JS_SHARE = 0.01, 16, 0.05
_SEED = 40
"""The rules were tried on lower ones."""
SIDE_BY_SIDE = "ORTMEM_BENCH_SIDE_BY_SIDE"


@contextmanager
def cores(*, busy: bool) -> Iterator[None]:
    """With `busy`, a process spins on every core meanwhile, unless other parts of the benchmark keep them busy."""
    busy = busy and not os.environ.get(SIDE_BY_SIDE)
    with ExitStack() as stack:
        for _ in range((os.cpu_count() or 1) * busy):
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"])).kill)
        yield


def false_alarms() -> Iterator[Row]:
    """Clean trials, once on an idle machine and once on a busy one."""
    verdicts: Counter[str] = Counter()
    for busy in (False, True):
        with cores(busy=busy):
            for arguments in cases.clean(seed=_SEED + busy):
                for result in measure(**arguments):
                    verdicts[result["verdict"]] += 1
                    _tell(arguments, result, right=result["verdict"] == "clean")
    what = f"{verdicts.total()} clean trials, half with every core busy"
    yield Row(f"False alarms in {what}", "0", str(verdicts["leak"]), not verdicts["leak"])
    others = [f"{count} {verdict}" for verdict, count in verdicts.items() if verdict not in ("clean", "leak")]
    yield Row("Those with another verdict than `clean` or `leak`", "0", ", ".join(others) or "0", not others)


def misses() -> Iterator[Row]:
    """Planted leaks, two in five of them on a busy machine."""
    planted = list(cases.planted())
    missed = 0
    errors: dict[str, list[tuple[float, float]]] = {kind: [] for kind in cases.METERS}
    for number, (arguments, kind, size) in enumerate(planted):
        with cores(busy=number % 5 < 2):
            (result,) = measure(**arguments)
        rate = result["leaks"].get(cases.METERS[kind]) if result["verdict"] == "leak" else None
        if rate is None:
            missed += 1
        else:
            errors[kind].append((abs(rate - size), size))
        _tell(arguments, result, right=rate is not None and _is_close(kind, abs(rate - size), size))
    yield Row(f"Misses among {len(planted)} planted leaks", "0", str(missed), not missed)
    for kind, found in errors.items():
        target = f"{_JS_SHARE:.0%}" if kind in ("js", "buffer") else f"{_EXACT_SHARE:.0%} or {_EXACT_BYTES} B"
        error, size = max(found, key=lambda pair: pair[0] / pair[1], default=(0, 0))
        measured = (
            f"{error / size:.1%} ({error:g} B of {size:,.0f} B)" if error else "0 B" if found else "no leak found"
        )
        met = bool(found) and all(_is_close(kind, *pair) for pair in found)
        yield Row(f"Largest size error, `{cases.METERS[kind]}`", target, measured, met)


def _is_close(kind: str, error: float, size: float) -> bool:
    return error <= (_JS_SHARE * size if kind in ("js", "buffer") else max(_EXACT_SHARE * size, _EXACT_BYTES))


def _tell(arguments: cases.Arguments, result: dict[str, Any], *, right: bool) -> None:
    trial = " ".join(str(result[key]) for key in ("scenario", "ort", "provider", "bundle"))
    how = {key: arguments[key] for key in ("params", "proxy", "threads") if key in arguments}
    tell(f"{'right' if right else 'WRONG'} {trial} {how}: {result['verdict']} {result['leaks']} in {result['steps']}")
    if not right:
        tell("\n".join(f"    {finding}" for finding in result["findings"]))

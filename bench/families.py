"""Leaks of every kind and pattern with seeded parameters, each beside an innocent twin."""

import json
import random
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import ortmem
from bench.accuracy import cores
from bench.common import PAGES, Row, measure, served, tell
from ortmem.util.units import KIB, MIB

TUNING_SEEDS = range(100)
"""The rules were tried on some of these, so the figures come from others."""
_SEEDS = {"run": (4001, 4002), "app": (4003,)}
_MOST_INCONCLUSIVE = 0.03
_KEEPING = PAGES / "keeping"
_METERS = {
    "js": "js_heap",
    "buffer": "array_buffers",
    "shared": "shared_buffers",
    "pinned": "wasm_size",
    "url": "blobs",
    "bitmap": "image_bitmaps",
    "canvas": "canvases",
    "video": "video_frames",
    "audio": "audio_buffers",
    "webgl": "webgl_textures",
    "texture": "gpu_textures",
    "dom": "dom_nodes",
    "listener": "listeners",
    "frame": "wasm_size",
    "blob": "held_blobs",
    "message": "unexplained",
}
_ONLY_IN_A_PAGE = ("audio", "dom", "frame")


class Case(NamedTuple):
    """The settings of `tests/pages/keeping/keeper.mjs`, and the right answer. With no meter, that is `clean`."""

    family: str
    settings: dict[str, Any]
    meter: str | None = None
    size: float = 0
    within: float = 0.05
    source: str | None = None


def cases(seed: int) -> Iterator[Case]:
    """One leak and one twin of each family."""
    choices = random.Random(seed)
    for kind, meter in _METERS.items():
        yield from _of_a_kind(kind, meter, choices)
    yield from _patterns(choices)


def _of_a_kind(kind: str, meter: str, choices: random.Random) -> Iterator[Case]:
    sizes = {"dom": choices.randint(1, 1000), "listener": choices.randint(1, 3), "js": KIB * choices.randint(4, 64)}
    size = sizes.get(kind, 64 * KIB * choices.randint(2, 16))
    in_worker = kind not in _ONLY_IN_A_PAGE and choices.random() < 0.4
    # While a wasm memory with no known allocator is alive, no trial is called clean.
    last = choices.choice([0, choices.randint(1, 100)]) if meter != "wasm_size" else 0
    leak, twin = ({"kind": kind, "size": size} | more for more in ({}, {"last": last}))
    if in_worker:
        leak, twin = {"worker": leak}, {"worker": twin}
    is_placed = meter != "unexplained" and kind != "frame"
    source = None if not is_placed or kind == "pinned" else "worker-1" if in_worker else "page"
    within = {"js_heap": 0.05, "unexplained": 0.3}.get(meter, 0.02)  # the browser rounds a block up by up to a quarter
    yield Case(kind, leak, meter, size, within, source)
    yield Case(kind, twin)


def _patterns(choices: random.Random) -> Iterator[Case]:
    size, meter = KIB * choices.randint(1, 256), "array_buffers"
    start, period, big = choices.randint(20, 60), choices.randint(5, 40), MIB * choices.randint(1, 4)
    yield Case("late", {"size": size, "from": start}, meter, size)
    yield Case("late", {"size": size, "from": start, "until": start + choices.randint(1, 100)})
    yield Case("rare", {"size": size, "every": period}, meter, size / period)
    yield Case("rare", {"size": size, "every": period, "last": 2})
    yield Case("small and big", {"size": size, "jump": [big, period]}, meter, size + big / period)
    yield Case("small and big", {"size": size, "last": 8, "once": [big, start]})
    yield Case("doubling", {"size": size, "doubles": True}, meter, size, 0.25)
    yield Case("doubling", {"size": size, "doubles": True, "until": choices.randint(10, 64)})
    drain = {"drain": [2 * size, choices.randint(50, 300)]}
    yield Case("masked", {"size": size, "worker": drain}, meter, size, source="page")
    yield Case("masked", {"size": size, "last": 4, "worker": drain})
    lazy = {"once": [4 * big, start]}
    yield Case("one-off elsewhere", {"size": size, "worker": lazy}, meter, size, source="page")
    yield Case("one-off elsewhere", {"worker": lazy})
    yield Case("thread", {"worker": {"size": size, "thread": True}}, meter, size, source="worker-1")
    yield Case("thread", {"worker": {"size": size, "thread": True, "last": 1}})
    results = {"results": [big, choices.randint(1, 16)], "seed": choices.randrange(2**31)}
    small = KIB * choices.randint(1, 32)
    yield Case("random results", results | {"size": small}, meter, small, 0.15)
    yield Case("random results", results)


def accuracy(verb: str) -> Iterator[Row]:
    """Through `run` or through `app`. Every third trial has both cores busy."""
    seeds = _SEEDS[verb]
    assert not set(seeds) & set(TUNING_SEEDS)
    outcomes: Counter[str] = Counter()
    for number, case in enumerate(case for seed in seeds for case in cases(seed)):
        with cores(busy=number % 3 == 0):
            outcomes[try_case(verb, case)] += 1
    total, unclear = outcomes.total(), outcomes["inconclusive"]
    what = f"of {total} seeded leaks and twins, through `{verb}`"
    yield Row(f"Wrong verdicts {what}", "0", str(outcomes["verdict"]), not outcomes["verdict"])
    yield Row("Those with a wrong size or place", "0", str(outcomes["figure"]), not outcomes["figure"])
    yield Row("Those that are `inconclusive`", "at most 3%", str(unclear), unclear <= _MOST_INCONCLUSIVE * total)


def frame_loops() -> Iterator[Row]:
    """A page that is only watched, and keeps a few bytes in each frame. Its twin keeps those of a second at most."""
    choices = random.Random(_SEEDS["app"][0])
    truths = {"chain": "leak", "loop": "clean"}
    for kind in ("number", "object", "entry", "link", "text"):
        truths |= {f"loop={kind}": "leak", f"loop={kind}&last={choices.randint(2, 60)}": "clean"}
    wrong = 0
    with served(PAGES / "growth") as url:
        for query, truth in truths.items():
            with tempfile.TemporaryDirectory() as folder:
                (result,) = ortmem.app(f"{url}?{query}", out=folder).to_dict()["results"]
            is_right = result["verdict"] == truth
            wrong += not is_right
            tell(f"{'right' if is_right else 'WRONG'} {query}: {result['verdict']} {result['leaks']}")
    yield Row(
        f"Wrong verdicts of {len(truths)} frame loops, a chain of promises among them", "0", str(wrong), not wrong
    )


def try_case(verb: str, case: Case) -> str:
    """`right`, `inconclusive`, or what is wrong: the `verdict` or a `figure`."""
    (result,) = measure(scenario=_KEEPING / "workload.mjs", params=case.settings) if verb == "run" else _in_an_app(case)
    outcome = "right"
    if result["verdict"] == "inconclusive":
        outcome = "inconclusive"
    elif result["verdict"] != ("leak" if case.meter else "clean"):
        outcome = "verdict"
    elif case.meter:
        sources = {cause["source"] for cause in result["causes"] if cause["meter"] == case.meter}
        is_close = abs(result["leaks"].get(case.meter, 0) - case.size) <= case.within * case.size
        outcome = "right" if is_close and (not case.source or sources == {case.source}) else "figure"
    tell(f"{outcome} {verb} {case.family} {case.settings}: {result['verdict']} {result['leaks']} in {result['steps']}")
    if outcome != "right":
        tell("\n".join(f"    {finding}" for finding in result["findings"]))
    return outcome


def _in_an_app(case: Case) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        site = Path(shutil.copytree(_KEEPING, Path(folder, "site")))
        (site / "settings.json").write_text(json.dumps(case.settings), encoding="utf-8")
        results = ortmem.app(site, click="#go", wait_for="#go", isolate=True, out=Path(folder, "out"))
        return list(results.to_dict()["results"])

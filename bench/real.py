"""A real application: Vite, React and transformers.js, with MiniLM in a worker behind a debounced search."""

import json
import sys
import tempfile
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import ortmem
from bench.common import PAGES, Row, served
from bench.speed import ORTMEM, browser_of, in_turns, ratio_row, turns_in_words
from ortmem.schema.trial import DEFAULT_WARMUP

_STEPS = 100


def _finder() -> Path:
    sys.path.append(str(PAGES.parent))
    return Path(import_module("applications").built_finder())


def search() -> Iterator[Row]:
    with served(_finder()) as url, tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "clean")
        bare = [sys.executable, Path(__file__).with_name("bare_app.py"), *browser_of("webgpu"), url]
        own = [ORTMEM, "app", url, "--click", "#suggest", "--steps", _STEPS, "--exit-zero", "--out", out]
        theirs, ours = in_turns(1, [*bare, DEFAULT_WARMUP + _STEPS], own)
        method = f"{DEFAULT_WARMUP + _STEPS} searches on each side; {turns_in_words(1)}"
        yield ratio_row("`ortmem app` on the MiniLM search, against a bare script", ours, theirs, 1.25, method)
        verdict = json.loads((out / "summary.json").read_text())["results"][0]["verdict"]
        yield Row("Its verdict", "clean", verdict, verdict == "clean", "the same run")
        leaking = ortmem.app(f"{url}?pipelines", click="#suggest", steps=6, warmup=2, out=Path(folder, "leaking"))
        (result,) = leaking.to_dict()["results"]
        files = [frame["file"] for cause in result["causes"][:1] for frame in cause["made_at"][:1]]
        found = " in ".join([result["verdict"], *files])
        wanted = "leak in src/worker.js"
        yield Row("The same with a pipeline for each search", wanted, found, found == wanted, "6 steps")

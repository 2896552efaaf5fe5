"""Real applications: how long their verdict takes beside a bare script, and whether it and their faults are right."""

import json
import sys
import tempfile
from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import ortmem
from bench.common import PAGES, Row, served, tell
from bench.corpus import table
from bench.corpus.exam import examine
from bench.corpus.packages import packages
from bench.speed import ORTMEM, TARGET, Cost, browser_of, in_turns, ratio_row, turns_in_words
from ortmem.schema.trial import DEFAULT_WARMUP
from ortmem.util.text import Json

_FAULTY_STEPS = 6
_TARGET = 1.5


class Application(NamedTuple):
    title: str
    url: str
    button: str
    answer: str
    """The element that changes when a step's work is done."""
    steps: int
    flags: Sequence[str] = ()
    """For the browser, on both sides."""
    truth: str = "clean"


def search() -> Iterator[Row]:
    """Vite, React and transformers.js, with MiniLM in a worker behind a debounced search."""
    with served(_applications().built_finder()) as url:
        yield from _timed(Application("the MiniLM search", url, "#suggest", "output", 100), TARGET)
        result = _result(f"{url}?pipelines", click="#suggest", steps=_FAULTY_STEPS, warmup=2)
    yield _fault("A pipeline for each search", result, PAGES / "finder", "src/worker.js", "pipeline(")


def react() -> Iterator[Row]:
    """A React list of results, whose component loads a pipeline as it mounts."""
    with served(_applications().built_search()) as url:
        yield from _timed(Application("the React results", url, "#search", "#done", 40))
        result = _result(f"{url}?listener", click="#search", steps=_FAULTY_STEPS)
    yield _fault("An effect that leaves its listener", result, PAGES / "search", "src/Search.jsx", "addEventListener")


def voice() -> Iterator[Row]:
    """vad-web on a microphone, with its worklet and Silero's model.

    It has a leak of its own: with no ortmem, weak references show that 37 of 40 AudioWorkletNodes outlive `destroy()`.
    """
    with tempfile.TemporaryDirectory() as folder, served(_applications().voice_site(Path(folder))) as url:
        tone = _applications().write_tone(Path(folder, "tone.wav"))
        devices = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
        listening = Application(
            "vad-web", url, "#cycle", "#done", 40, [*devices, f"--use-file-for-fake-audio-capture={tone}"]
        )
        yield from _timed(listening._replace(truth="leak"))
        result = _result(f"{url}?keep", microphone=tone, duration=10)
    yield _fault("A callback that keeps each frame", result, PAGES / "voice", "index.html", "recording.push")


def whisper() -> Iterator[Row]:
    """Speech recognition with Whisper in fp32: a tab that is large, and has no leak."""
    with tempfile.TemporaryDirectory() as folder:
        site = _applications().with_whisper(_applications().large_site(), Path(folder, "site"))
        with served(site) as url:
            yield from _timed(Application("Whisper", f"{url}pipeline.html?whisper", "#go", "#done", 20))


def corpus() -> Iterator[Row]:
    """The tidy form of each package. `make corpus` has each row."""
    outcomes = []
    with tempfile.TemporaryDirectory() as folder:
        for package in packages().values():
            outcomes.append(examine(package, "tidy", Path(folder, package.name), package.steps))
            tell(table.row(outcomes[-1]))
    tell(table.score_in_words(outcomes))
    middle = sorted(outcomes, key=lambda each: each.seconds / each.bare_seconds)[len(outcomes) // 2]
    what, method = "`ortmem app` on the corpus's median page", f"{middle.package.name}, of {len(outcomes)}; one turn"
    yield ratio_row(what, Cost(middle.seconds, 0), Cost(middle.bare_seconds, 0), _TARGET, method)


def _applications() -> ModuleType:
    sys.path.append(str(PAGES.parent))
    return import_module("applications")


def _timed(app: Application, target: float = _TARGET) -> Iterator[Row]:
    """ortmem is not told of `answer`: it finds the end of a step's work by itself."""
    steps, script = DEFAULT_WARMUP + app.steps, Path(__file__).with_name("bare_app.py")
    bare = [sys.executable, script, *browser_of("webgpu", app.flags), app.url, steps, app.button, app.answer]
    with tempfile.TemporaryDirectory() as folder:
        flags = [f"--browser-arg={flag}" for flag in app.flags]
        own = [ORTMEM, "app", app.url, "--click", app.button, "--steps", app.steps, *flags, "--out", folder]
        theirs, ours = in_turns(1, bare, [*own, "--exit-zero"])
        (result,) = json.loads(Path(folder, "summary.json").read_text())["results"]
    method = f"{steps} steps on each side; {turns_in_words(1)}"
    yield ratio_row(f"`ortmem app` on {app.title}, against a bare script", ours, theirs, target, method)
    yield Row("Its verdict", app.truth, result["verdict"], result["verdict"] == app.truth, "the same run")


def _result(url: str, **flags: Any) -> Json:
    with tempfile.TemporaryDirectory() as folder:
        return dict(ortmem.app(url, out=folder, **flags).to_dict()["results"][0])


def _fault(what: str, result: Json, project: Path, file: str, code: str) -> Row:
    wanted = f"leak at {file}:{_applications().line_of(project / file, code)}"
    lines = [cause["kept_at"] or next(iter(cause["made_at"]), None) for cause in result["causes"][:1]]
    found = " at ".join([result["verdict"], *(f"{line['file']}:{line['line']}" for line in lines if line)])
    return Row(what, wanted, found, found == wanted, f"the first cause, after {result['steps']} steps")

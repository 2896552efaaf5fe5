"""From the lines of V8's stack traces to named frames."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from ortmem.inputs.builds.fetch import Build, fetch, source_maps
from ortmem.inputs.scripts import STACK_LINE
from ortmem.inputs.source_maps import SourceMap
from ortmem.inputs.wasm.symbols import Symbol, symbols_of
from ortmem.measure.collectors import SOURCE_LINES
from ortmem.measure.targets.application.rewriting import SERVED, original_path
from ortmem.schema.causes import SourceLine
from ortmem.schema.model_trials import ModelTrial
from ortmem.schema.profile import Frame
from ortmem.schema.record import Record

_WASM = re.compile(r"([^/\s(]*):wasm-function\[(\d+)\]")
_HOOK = re.compile(r"\s*at hook \(<anonymous>")
_ENTRY = re.compile(r"\s*at (?:\w+\.)?_(Ort\w+) \(<anonymous>.*")
"""The probe's wrapper of an export."""
_SERVED = re.compile(r"/trial/[^/]+/(ort|files)/([^?#]+)")
_LONGEST_MINIFIED = 3
NO_STACK = Frame(name="(small blocks, whose stacks were not taken)", kind="none")


class Namer(ABC):
    """Names the frames of one trial. It reads files, so it blocks."""

    def __init__(self) -> None:
        self._frame = cache(self._read_frame)
        self._symbols = cache(self._read_symbols)

    def frames(self, lines: Sequence[str]) -> list[Frame]:
        """A stack's frames, innermost first, without ortmem's own and without the glue between wasm functions."""
        frames: list[Frame] = []
        entered_by = None
        # Inside the hook's caller, which is malloc's wrapper, there is only the probe.
        inside = next((index + 2 for index, line in enumerate(lines) if _HOOK.match(line)), 0)
        for line in reversed(lines[inside:]):
            frame = self._frame(line)
            if entry := _ENTRY.fullmatch(line):
                entered_by = entry[1]
            elif frame and entered_by and _WASM.search(line):
                frames.insert(0, frame if frame.kind == "named" else Frame(name=entered_by, kind="named"))
                entered_by = None
            elif frame:
                frames.insert(0, frame)
        in_wasm = [index for index, frame in enumerate(frames) if frame.kind not in ("library", "app")]
        kept = [frame for index, frame in enumerate(frames) if index in in_wasm or index > max(in_wasm, default=-1)]
        return (kept if lines else None) or [NO_STACK]

    def _read_frame(self, line: str) -> Frame | None:
        if wasm := _WASM.search(line):
            name, file, inferred = self._symbols(wasm[1]).get(int(wasm[2]), Symbol(None, None, inferred=True))
            kind = "unnamed" if name is None else "inferred" if inferred else "named"
            return Frame(name=name or f"wasm-function[{wasm[2]}]", file=file, kind=kind)
        return self._script_frame(line)

    @abstractmethod
    def _script_frame(self, line: str) -> Frame | None: ...

    @abstractmethod
    def _read_symbols(self, name: str) -> dict[int, Symbol]: ...


class AppNamer(Namer):
    def __init__(self, record: Record) -> None:
        super().__init__()
        observed = record.observed
        self._lines = {text: line for each in observed.detail(SOURCE_LINES) for text, line in each["lines"].items()}
        self._served = {
            name.removeprefix(SERVED): digest for name, digest in observed.facts.items() if name.startswith(SERVED)
        }

    def _script_frame(self, line: str) -> Frame | None:
        if line not in self._lines:
            return None
        found = SourceLine(**self._lines[line])
        file = found.file.rpartition("/")[2] if found.package else found.file
        return Frame(
            name=found.function or "(anonymous)", file=file, line=found.line, kind="library" if found.package else "app"
        )

    def _read_symbols(self, name: str) -> dict[int, Symbol]:
        # A module that was not streamed has a hash in place of its address.
        digest = self._served.get(name) or (next(iter(self._served.values())) if len(self._served) == 1 else None)
        return symbols_of(original_path(digest)) if digest else {}


class WorkloadNamer(Namer):
    def __init__(self, trial: ModelTrial, record: Record) -> None:
        super().__init__()
        self._trial = trial
        self._build: Build = fetch(trial.build, trial.bundle)
        fetched: Any = record.environment["build"]
        self._only_wasm = str(fetched.get("wasm"))
        self._source_map = cache(self._read_source_map)

    def _script_frame(self, line: str) -> Frame | None:
        script = STACK_LINE.fullmatch(line)
        served = script and _SERVED.search(script[2])
        if not script or not served:
            return None
        folder, path = served[1], unquote(served[2])
        if folder == "ort" and path.startswith("ort-wasm"):
            return None  # Emscripten's glue, which is minified and has no map
        name = (script[1] or "").partition(" [as ")[0].rpartition(".")[2]
        source_map = self._source_map(folder, path)
        place = source_map and source_map.find(int(script[3]), int(script[4]))
        minified = (folder == "ort" or place) and len(name) <= _LONGEST_MINIFIED and name != "run"
        file, number = place or (path, int(script[3]))
        shown = name if name and name != "<anonymous>" and not minified else "(anonymous)"
        return Frame(
            name=shown, file=file.rpartition("/")[2], line=number, kind="library" if folder == "ort" else "app"
        )

    def _read_symbols(self, name: str) -> dict[int, Symbol]:
        # A module that was not streamed has a hash in place of its address.
        name = self._only_wasm if not name.endswith(".wasm") else name
        return symbols_of(self._build.folder / name) if self._build.folder and name in self._build.files else {}

    def _read_source_map(self, folder: str, path: str) -> SourceMap | None:
        if folder == "ort":
            script = self._build.folder / path if self._build.folder else None
            return SourceMap.for_script(script, source_maps(self._trial.build)) if script else None
        file = self._trial.workload.files.get(path)
        return SourceMap.for_script(Path(file.path), Path(file.path).parent) if file else None

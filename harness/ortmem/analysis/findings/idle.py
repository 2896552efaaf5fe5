"""Findings about what a process did after its work had ended."""

import re
from collections.abc import Iterator

from ortmem.analysis import frames
from ortmem.analysis.account import COMPILER, RENDERER
from ortmem.analysis.evidence import Evidence
from ortmem.schema.findings import Finding, finding
from ortmem.schema.record import IDLE
from ortmem.schema.trial import Trial
from ortmem.util.units import MIB

_BUSY_MS = 1000
_COMPILER_THREADS = re.compile(r"wasm|jit|worklist|^t Helper Thread$", re.IGNORECASE)
"""The last is what Linux keeps of JavaScriptCore's "Wasm Worklist Helper Thread"."""
_COMPILING_BYTES = 16 * MIB


def about_the_idle_phase(trial: Trial, evidence: Evidence) -> Iterator[Finding]:
    """A compiler is blamed only if its threads took most of the time, or the browser reports its working memory."""
    for idled in evidence.observed.detail(IDLE):
        used, peak = idled["cpu_ms"], evidence.peak
        if used < _BUSY_MS and idled["is_quiet"]:
            yield finding("quiet", used=used, seconds=round(idled["seconds"], 1))
            continue
        thread, share = max(idled["threads"].items(), key=lambda each: each[1], default=(None, 0))
        thread = thread if share > used / 2 else None
        reported = [each.allocators[RENDERER] for each in evidence.observed.samples if RENDERER in each.allocators]
        is_compiler = bool(thread and _COMPILER_THREADS.search(thread))
        compiling = reported[-1].get(COMPILER, 0) if reported else 0
        loaded = frames.total(evidence.observed.samples[0]).get("renderer_rss")
        yield finding(
            "busy-while-idle",
            used=used,
            seconds=round(idled["seconds"]),
            is_still_busy=not idled["is_quiet"],
            thread=None if is_compiler else thread,
            compiling=compiling if compiling > _COMPILING_BYTES else None,
            is_compiler=is_compiler,
            loaded=loaded,
            peak=peak.get("renderer_rss"),
            wasm=peak.get("wasm_size"),
            can_advise=is_compiler and trial.engine == "webkit" and "outputs" not in trial.demands,
        )

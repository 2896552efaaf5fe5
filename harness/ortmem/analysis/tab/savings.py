"""What would make an application's tab smaller, and by how much. docs/large/tabs.md has the evidence for each."""

import re
from collections.abc import Iterator

from ortmem.schema.inventory import AppSession, Inventory, Saving
from ortmem.util.groups import grouped
from ortmem.util.units import KIB, MIB

_LEAST = 256 * KIB
_LEAST_FREE, _FREE_SHARE = 8 * MIB, 0.25
_WITH_WEBGPU = re.compile(r"\.(jsep|asyncify|jspi)\b")
_WASM_ONLY_SHARE = 0.5
"""The wasm-only build's file is about half as large."""

Numbered = list[tuple[int, AppSession]]


def savings_of(inventory: Inventory, *, sessions_leak: bool) -> list[Saving]:
    """The largest first. Each holds by itself, so two together may give less than their sum."""
    sessions = list(enumerate(inventory.sessions, 1))
    alive = [(number, each) for number, each in sessions if each.is_alive]
    found = [*_kept_bytes(inventory, sessions), *_unused_webgpu(inventory, sessions)]
    found += () if sessions_leak else _loaded_twice(alive, sessions)
    for together in grouped(sessions, lambda each: each[1].source).values():
        found += [*_left_free(together), *_long_input(together)]
    return sorted((each for each in found if each.bytes >= _LEAST), key=lambda each: -each.bytes)


def _kept_bytes(inventory: Inventory, sessions: Numbered) -> Iterator[Saving]:
    for copy in inventory.copies:
        number, session = next(each for each in sessions if copy.bytes in each[1].file_sizes)
        if session.after:
            yield Saving(
                code="model-bytes-kept",
                bytes=copy.bytes,
                measured=True,
                at=copy.at,
                session=number,
                held_by=copy.held_by,
            )


def _loaded_twice(alive: Numbered, every: Numbered) -> Iterator[Saving]:
    """A further session took as much as it moved its heap's end. Its weights may lie in what the first left free."""
    for alike in grouped(alive, lambda each: (each[1].crc32, *sorted(each[1].file_sizes), each[1].provider)).values():
        for number, session in alike[1:]:
            earlier = [state for _, each in every if each.source == session.source for state in each.states]
            span = max((each.span or 0 for each in earlier if each.at < session.before.at), default=0)
            if session.after and session.after.span:
                yield Saving(
                    code="model-loaded-twice",
                    bytes=session.after.span - span,
                    measured=True,
                    at=session.line,
                    session=number,
                )


def _unused_webgpu(inventory: Inventory, sessions: Numbered) -> Iterator[Saving]:
    files = [each.bytes for each in inventory.downloads if each.is_wasm and _WITH_WEBGPU.search(each.url)]
    if files and sessions and all(each.provider == "wasm" for _, each in sessions):
        size = round((1 - _WASM_ONLY_SHARE) * max(files))
        yield Saving(code="unused-webgpu-build", bytes=size, measured=False, at=sessions[0][1].line, session=1)


def _left_free(together: Numbered) -> Iterator[Saving]:
    """Only where a create took the heap to its end. What a run needs too cannot be saved."""
    ended = [(number, each) for number, each in together if each.after and each.after.span and each.after.live]
    if not ended or any(each.external_data for _, each in ended):
        return
    last = max((each for _, each in ended), key=lambda each: each.before.at)
    span = max(each.after.span or 0 for _, each in ended if each.after)
    live = max((each.after.live or 0) - each.model_bytes for _, each in ended if each.after)
    highest = max(state.span or 0 for _, each in together for state in each.states)
    number, largest = max(ended, key=lambda each: (each[1].model_bytes, each[1] is not last))
    if span - live >= max(_LEAST_FREE, _FREE_SHARE * span) and highest - span < _FREE_SHARE * (span - live):
        yield Saving(code="load-left-free", bytes=span - live, measured=False, at=largest.line, session=number)


def _long_input(together: Numbered) -> Iterator[Saving]:
    """Measured if a short input came first. Otherwise a run's need is taken to follow its input's size."""
    for number, session in together:
        runs = [(run, (run.after.span or 0) - (run.before.span or 0)) for run in session.runs if run.after]
        shortest = min((run.input_bytes for run, _ in runs), default=0)
        long = [(run, growth) for run, growth in runs if run.input_bytes >= 2 * shortest > 0 and growth > 0]
        if long and (size := sum(growth for _, growth in long)) >= _LEAST_FREE:
            is_measured = runs[0][0].input_bytes < 2 * shortest
            size = size if is_measured else round(size * (1 - shortest / long[-1][0].input_bytes))
            yield Saving(
                code="long-input",
                bytes=size,
                measured=is_measured,
                at=session.longest_at or session.line,
                session=number,
            )

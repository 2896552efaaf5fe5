"""What would make an application's tab smaller, and by how much. docs/large/tabs.md has the evidence for each."""

import re
from collections.abc import Iterator

from ortmem.schema import ort_features
from ortmem.schema.inventory import AppSession, Inventory, Output, Saving
from ortmem.schema.libraries import LIBRARIES
from ortmem.util.groups import grouped
from ortmem.util.units import KIB, MIB

_MIN_SAVING = 256 * KIB
_MIN_LARGE_SAVING = 8 * MIB
"""The threshold for the savings that need a change to the model or to its inputs."""
_MIN_FREE_SHARE = 0.25
"""Memory that loading a model left free is reported only if it is this share of the heap."""
_WITH_WEBGPU = re.compile(r"\.(jsep|asyncify|jspi)\b")
_WASM_ONLY_SHARE = 0.5
"""The wasm-only build's file is about half as large, and so is its machine code."""
_WITH_TABLES = 1.2
"""V8 keeps a module's file and its machine code, and about a fifth more for tables of its functions."""

Numbered = list[tuple[int, AppSession]]


def savings_of(inventory: Inventory, version: str | None, *, sessions_leak: bool) -> list[Saving]:
    """List the savings that this version of ort-web allows, largest first.

    Two together may give less than their sum.
    """
    sessions = list(enumerate(inventory.sessions, 1))
    alive = [(number, each) for number, each in sessions if each.is_alive]
    found = list(_kept_bytes(inventory, sessions))
    found += () if ort_features.lacks(version, ort_features.WASM_IMPORT) else _unused_webgpu(inventory, sessions)
    found += () if sessions_leak else _loaded_twice(alive, sessions)
    for realm_sessions in grouped(sessions, lambda each: each[1].source).values():
        found += [*_long_input(realm_sessions), *_unread_outputs(realm_sessions)]
        found += () if ort_features.lacks(version, ort_features.EXTERNAL_DATA) else _left_free(realm_sessions)
    return sorted((each for each in found if each.bytes >= _MIN_SAVING), key=lambda each: -each.bytes)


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
    """Find repeated sessions of one model.

    Each costs as much as it moved the end of the heap, since its weights may lie in space that the first left free.
    """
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
    # A library imports ort-web by itself, so its user cannot choose the build.
    if files and sessions and all(each.provider == "wasm" and not each.library for _, each in sessions):
        machine_code = min(inventory.machine_code, max(files))  # any more is that of other modules
        size = round((1 - _WASM_ONLY_SHARE) * _WITH_TABLES * (max(files) + machine_code))
        yield Saving(code="unused-webgpu-build", bytes=size, measured=False, at=sessions[0][1].line, session=1)


def _left_free(realm_sessions: Numbered) -> Iterator[Saving]:
    """Find memory that creating a session needed and then left free. It is no saving if a run needs that memory too."""
    ended = [(number, each) for number, each in realm_sessions if each.after and each.after.span and each.after.live]
    if not ended or any(each.external_data for _, each in ended):
        return
    last = max((each for _, each in ended), key=lambda each: each.before.at)
    span = max(each.after.span or 0 for _, each in ended if each.after)
    live = max((each.after.live or 0) - each.model_bytes for _, each in ended if each.after)
    highest = max(state.span or 0 for _, each in realm_sessions for state in each.states)
    number, largest = max(ended, key=lambda each: (each[1].model_bytes, each[1] is not last))
    if span - live >= max(_MIN_LARGE_SAVING, _MIN_FREE_SHARE * span) and highest - span < _MIN_FREE_SHARE * (
        span - live
    ):
        yield Saving(code="load-left-free", bytes=span - live, measured=False, at=largest.line, session=number)


def _long_input(realm_sessions: Numbered) -> Iterator[Saving]:
    """Find growth from long inputs.

    It is measured if a short input came first. Otherwise a run's memory is assumed to scale with its input's size.
    """
    for number, session in realm_sessions:
        runs = [(run, run.growth) for run in session.runs if run.after]
        shortest = min((run.input_bytes for run, _ in runs), default=0)
        long = [(run, growth) for run, growth in runs if run.input_bytes >= 2 * shortest > 0 and growth > 0]
        if long and (size := sum(growth for _, growth in long)) >= _MIN_LARGE_SAVING:
            is_measured = runs[0][0].input_bytes < 2 * shortest
            size = size if is_measured else round(size * (1 - shortest / long[-1][0].input_bytes))
            yield Saving(
                code="long-input",
                bytes=size,
                measured=is_measured,
                at=session.longest_at or session.line,
                session=number,
            )


def unread_outputs(session: AppSession) -> list[Output]:
    """The outputs that the page does not read.

    A page that reads none may use them another way, such as by posting them.
    """
    pattern = LIBRARIES[session.library].unread_outputs if session.library in LIBRARIES else None
    if pattern:
        return [each for each in session.outputs if re.fullmatch(pattern, each.name)]
    reads_some = any(each.is_read for each in session.outputs)
    return [each for each in session.outputs if each.is_read is False and reads_some]


def _unread_outputs(realm_sessions: Numbered) -> Iterator[Saving]:
    """ort holds all of a run's outputs at once, so dropping some saves their size, up to what the heap grew in runs."""
    for alike in grouped(realm_sessions, lambda each: each[1].crc32).values():
        number, session = max(alike, key=lambda each: each[1].growth_in_runs)
        unread = unread_outputs(session)
        size = min(session.growth_in_runs, sum(each.bytes for each in unread))
        if size >= _MIN_LARGE_SAVING:
            names = [each.name for each in unread]
            yield Saving(
                code="outputs-unread",
                bytes=size,
                measured=False,
                at=session.longest_at or session.line,
                session=number,
                outputs=names,
            )

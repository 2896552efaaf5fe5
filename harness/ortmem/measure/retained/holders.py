"""Describes a holder in the user's terms: its name, the statement that adds to it, who owns it, and what to do."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import NamedTuple

from ortmem.analysis.causes import ids
from ortmem.analysis.causes.frameworks import FRAMEWORKS, component_of_file, declared_state, effect_remedy, framework_of
from ortmem.analysis.causes.frameworks.framework import Framework
from ortmem.analysis.causes.heap.holders import Holder
from ortmem.analysis.causes.heap.naming import MEMBER, Link
from ortmem.analysis.causes.heap.routes import Route
from ortmem.measure.retained.traces import PageCode, RealmTrace, Watch, first_own, lines_of
from ortmem.schema.causes import EXPORTED, ScriptPosition, SourceLine
from ortmem.util.source_text import MARKUP, block_names
from ortmem.util.text import Json

_MAX_ROUTES = 16
# A long retainer path is shortened to its first and last few names.
_PATH_START = 3
_PATH_END = 5
_FOLDED = {name for each in FRAMEWORKS for name in each.folded}
_SUBSCRIBES = r"(on|subscribe|listen|add\w*Listener|observe)"


@dataclass
class Named:
    origin: Json = field(default_factory=dict)
    """Fields of an `Origin`."""
    watch: Watch | None = None
    is_view: bool = False
    """It is a framework's record of what it has rendered."""
    is_shown: bool = False


class _Name(NamedTuple):
    root: str
    variable: str
    fields: list[str]
    declared: SourceLine | None = None
    """None for a property of the global object."""
    is_state: bool = False


async def name_holder(trace: RealmTrace, holder: Holder, *, has_own_entries: bool) -> Named:
    """`has_own_entries` says that the application made what the holder has gained."""
    holder, watch = await _with_written_names(trace.code, holder, trace.watch_of(holder))
    lines = lines_of(watch.frames) if watch else []
    own = first_own(lines)
    statement, adder = None if own is None else lines[own], lines[0].package if lines else None
    name, framework = await _best_name(trace, holder, watch), framework_of(adder)
    is_direct = name is not None and not name.fields
    if watch and framework and not (name and name.is_state and is_direct):
        running = lines_of(watch.frames[: watch.own_task])
        if all(line.package or MARKUP in line.within for line in running):
            return Named(is_view=True)
    origin: Json = {"kept_at": statement}
    if framework and statement and _is_a_subscriber(holder, framework):
        watcher = {"id": ids.of_statement(statement, "watcher"), "remedy": framework.how_to_unsubscribe}
        return Named(origin | watcher | {"held_by": []}, watch)
    if name:
        origin |= _in_the_users_words(name, holder, watch)
    at = _subscribing_line(lines, own)
    if at is not None:
        remedy = effect_remedy(lines[at:], "the function that unsubscribes") or "Unsubscribe when done with it."
        origin |= {"kept_at": lines[at], "id": ids.of_statement(lines[at], "subscription"), "remedy": remedy}
    elif watch and adder and not (framework or has_own_entries or is_direct):
        origin |= _of_a_library(adder, watch, name, holder)
    elif statement and not name:
        origin["id"] = ids.of_statement(statement, "entry")
    return Named(origin, watch, is_shown=holder.is_shown or bool(name and name.is_state))


async def held_by(code: PageCode, path: Sequence[Link]) -> Json:
    """Describe the shortest path from a root, for an object whose holder has no name."""
    names: list[str] = []
    held_at = None
    for name, near, is_top_level, is_property in path:
        if is_property:
            (name,) = await _without_keys(code, [name])
        if near and (script := await code.get(near.script)):
            name, declared = script.variable(name, near, is_top_level=is_top_level)
            if declared and not declared.within:
                # Whatever lies above a module's variable belongs to the bundler.
                held_at, names = declared, names if is_top_level else ["module"]
        names.append(name.removeprefix(EXPORTED))
    return {"held_by": _shortened(names) if len(names) > 1 else [], "held_at": held_at}


async def _without_keys(code: PageCode, names: Sequence[str]) -> list[str]:
    """Replace the keys that the page made at run time by `[]`. They may be secrets, and differ in the next run."""
    return [name if name == MEMBER or await code.has_word(name) else MEMBER for name in names]


async def _with_written_names(code: PageCode, holder: Holder, watch: Watch | None) -> tuple[Holder, Watch | None]:
    routes = []
    for route in holder.routes:
        *root, last = route.start
        if last.near is None:  # a property of the global object
            last = Link((await _without_keys(code, [last.name]))[0])
        routes.append(route._replace(start=[*root, last], fields=await _without_keys(code, route.fields)))
    holder = replace(holder, routes=routes, tail=await _without_keys(code, holder.tail))
    return holder, watch and replace(watch, path=await _without_keys(code, watch.path))


def _subscribing_line(lines: Sequence[SourceLine], own: int | None) -> int | None:
    """The application's call that subscribes: to a library's store, or to one of its own."""
    if own is None:
        return None
    if own and re.search(rf"\b{_SUBSCRIBES}\(", lines[own].code or ""):
        return own
    is_own_store = re.fullmatch(_SUBSCRIBES, "".join(block_names(lines[own].within)[-1:]))
    return own + 1 if is_own_store and lines[own + 1 :] and not lines[own + 1].package else None


def _is_a_subscriber(holder: Holder, framework: Framework) -> bool:
    fields = [*(holder.field_of or ()), *(name for route in holder.routes for name in route.fields)]
    return framework.subscribers in fields


async def _best_name(trace: RealmTrace, holder: Holder, watch: Watch | None) -> _Name | None:
    """Choose among the variables that lead to a holder, in an order that gives the same name in every build."""

    def remoteness(name: _Name) -> tuple[object, ...]:
        place = (len(name.declared.within), name.declared.file, name.declared.line) if name.declared else (99,)
        return len(name.fields), not name.is_state, place, name.variable, name.fields

    users = [place for script, place in (watch.frames if watch else ()) if not script.line_at(place).package][:1]
    routes = sorted(holder.routes, key=lambda route: not route.is_setter)[:_MAX_ROUTES]
    names = [name for route in routes if (name := await _resolved(trace, route, users))]
    return min(names, key=remoteness, default=None)


async def _resolved(trace: RealmTrace, route: Route, users: Sequence[ScriptPosition]) -> _Name | None:
    """None if the route begins in a library. `users` are further places that may see its variable."""
    link, root = route.start[-1], route.start[0].name if len(route.start) > 1 else "module"
    if link.near is None:
        return _Name(root, link.name, route.fields) if root in ("window", "self") else None
    script = await trace.code.get(link.near.script)
    places = [link.near, *(each for each in users if each.script == link.near.script)]
    found = (script.variable(link.name, place, is_top_level=link.is_top_level) for place in places if script)
    variable, declared = next((each for each in found if each.declared), ("", None))
    if declared is None:
        return None
    scopes, state = block_names(declared.within), declared_state(declared)
    if state and (route.is_setter or state[1] == variable):
        component = component_of_file(declared.file) or (scopes[0] if scopes else root)
        fields = [each for each in route.fields if each not in state[0].folded]
        return _Name(component, state[1], fields, declared, is_state=True)
    return None if route.is_setter else _Name(f"{scopes[-1]}()" if scopes else root, variable, route.fields, declared)


def _in_the_users_words(name: _Name, holder: Holder, watch: Watch | None) -> Json:
    inner = [*name.fields, *(watch.path if watch and holder.is_replaced else ())]
    tail = [each for each in holder.tail if not (name.is_state and each in _FOLDED)]
    origin: Json = {"held_by": _shortened([name.root, name.variable, *name.fields, *tail]), "held_at": name.declared}
    origin["id"] = ids.of_holder(name.declared, name.root, [name.variable, *inner])
    if name.is_state:
        is_a_module = name.root in ("module", "script")
        origin |= {"state": ".".join([name.variable, *inner]), "component": None if is_a_module else name.root}
    return origin


def _of_a_library(package: str, watch: Watch, name: _Name | None, holder: Holder) -> Json:
    """Describe a holder inside a library.

    Its id has only its last names, since the path may change in the next build.
    """
    fields = (holder.routes[0].fields or [holder.routes[0].start[-1].name])[-1:] if holder.routes else [MEMBER]
    newer = f"try a newer {package}, which may limit it."
    remedy = f"Run {package} in a worker that you replace now and then, or {newer}"
    if name:
        fields, remedy = name.fields[-2:], f"Replace `{name.variable}` with a new one now and then, or {newer}"
    version = watch.frames[0][0].version_of(package)
    return {"id": ids.of_library(package, fields), "keeper": package, "keeper_version": version, "remedy": remedy}


def _shortened(names: list[str]) -> list[str]:
    """Collapse repeated names, as in a linked list, and cut out the middle of a long path."""
    names = [name for name, same in groupby(names) for _ in range(min(len(list(same)), 2 if name == MEMBER else 1))]
    return names if len(names) <= _PATH_START + _PATH_END + 1 else [*names[:_PATH_START], "...", *names[-_PATH_END:]]

"""Ties each field of a request to its flag, and spells a request as the command or the call that repeats it."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import MISSING, Field, dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal, Self, TypeGuard

from ortmem.util.errors import InputError
from ortmem.util.secrets.placeholders import Placeholders
from ortmem.util.text import typed
from ortmem.util.urls import redact_argument

_GESTURES = ("--do", "--fill", "--upload")
_ONLY_PLACEHOLDERS = re.compile(r"((?:[?#]\{env:\w+\})*$)")
"""The end of an address whose query and fragment come from the environment."""
_SECOND_KEYS = {"click": None, "fill": "text", "upload": "file"}


@dataclass(frozen=True)
class Flag:
    name: str | None
    """None for the positional argument."""
    metavar: str | None
    help: str
    kind: Any
    read_value: Callable[[str], Any] | None = None
    """If set, the flag is a table that is given as repeated KEY=VALUE, and this function parses each value."""

    def read(self, given: Any) -> Any:
        if self.name == "--do":
            return [json.loads(each) for each in given]
        if not self.read_value:
            return given
        table = {}
        for pair in given:
            key, equals, value = pair.partition("=")
            if not equals or not key.strip():
                raise InputError(f'"{pair}" is not of the form {self.name} {self.metavar}.')
            table[key.strip()] = self.read_value(value)
        return table

    def spell(self, value: Any) -> Iterator[str]:
        if self.name and isinstance(value, bool):
            yield self.name.split("/")[0 if value else -1]
            return
        if self.name in _GESTURES:
            for kind, selector, *more in gestures_in({self.name[2:]: value}):
                yield from [f"--{kind}", selector, *more]
            return
        if isinstance(value, Mapping):
            value = [f"{key}={self._spell_value(each)}" for key, each in value.items()]
        for each in listed(value):
            text = str(each).removesuffix(".0") if isinstance(each, float) else _redacted(str(each))
            yield from [self.name, text] if self.name else [text]

    def _spell_value(self, value: Any) -> str:
        if self.read_value is typed and not (isinstance(value, str) and typed(value) == value):
            return json.dumps(value, ensure_ascii=False)
        return ",".join(redact_argument(str(each)) for each in listed(value))


def flag(name: str | None, metavar: str | None, text: str, kind: Any = str, default: Any = None) -> Any:
    """A field of a request, or of a group of flags. With `MISSING` as its default, it is required."""
    return field(default=default, metadata={"flag": Flag(name, metavar, text, kind)})


def repeated(name: str, metavar: str, text: str, default: Any = ()) -> Any:
    return flag(name, metavar, text, list[str], default)


def switch(name: str, text: str) -> Any:
    return flag(name, None, text, bool, False)


def table(name: str, metavar: str, text: str, read_value: Callable[[str], Any] = str) -> Any:
    return field(default=None, metadata={"flag": Flag(name, metavar, text, list[str], read_value)})


def gestures_in(values: Mapping[str, Any]) -> Iterator[list[str]]:
    """Yield each gesture as its kind, its selector, and its text or file.

    The order is `do`, `fill`, `upload`, `click`.
    """
    for each in values.get("do") or ():
        kind = next((kind for kind in _SECOND_KEYS if isinstance(each, Mapping) and kind in each), "click")
        keys = list(filter(None, (kind, _SECOND_KEYS[kind])))
        if not isinstance(each, Mapping) or set(each) != set(keys):
            raise InputError(
                'Each of "do" is {click = SELECTOR}, {fill = SELECTOR, text = TEXT} or '
                "{upload = SELECTOR, file = FILE}."
            )
        yield [kind, *(str(each[key]) for key in keys)]
    for kind in ("fill", "upload"):
        given = values.get(kind) or {}
        for pair in given.items() if isinstance(given, Mapping) else given:
            if isinstance(pair, str) or len(pair) != 2:
                raise InputError(
                    f"--{kind} takes a selector and a {_SECOND_KEYS[kind]}. In Python, give a dict of those."
                )
            yield [kind, *map(str, pair)]
    yield from (["click", selector] for selector in listed(values.get("click")))


def listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return [value] if isinstance(value, str | Path | int | float) else list(value)


@dataclass(frozen=True, kw_only=True)
class Request:
    """All that a verb is asked to do. A field is a flag, or a dataclass of flags. The docstring is the verb's help."""

    verb: ClassVar[str]
    unlisted: ClassVar[tuple[str, ...]] = ()
    """Flags that the help leaves out, since they are of little use with this verb."""
    helps: ClassVar[dict[str, str]] = {}
    """This verb's own help texts for flags that it shares with other verbs."""
    serves: ClassVar[bool] = False
    """It has a page that `--open` opens, although it has no results."""
    output: ClassVar[Literal["terminal", "markdown"] | None] = "terminal"
    """How the command prints its results. None for a verb that has none."""

    @classmethod
    def flags(cls) -> list[Field[Any]]:
        """All flags, with their groups flattened, and the positional arguments first."""
        found = [inner for each in fields(cls) for inner in (fields(each.type) if _is_group(each.type) else [each])]
        return sorted(found, key=lambda each: each.metadata["flag"].name is not None)

    @classmethod
    def from_flags(cls, values: Mapping[str, Any]) -> Self:

        def own(kind: type) -> dict[str, Any]:
            return {each.name: values[each.name] for each in fields(kind) if each.name in values}

        return cls(
            **own(cls) | {each.name: each.type(**own(each.type)) for each in fields(cls) if _is_group(each.type)}
        )

    @property
    def values(self) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for name, value in vars(self).items():
            found |= vars(value) if is_dataclass(value) else {name: value}
        return found

    def changed(self, **values: Any) -> Self:
        return self.from_flags(self.values | values)

    def as_command(self) -> str:
        """The command that repeats it, wherever its results go. It takes its secrets from the environment."""
        from ortmem.util.system import shell_join  # `ortmem --help` has no use for psutil

        flags = self._with_placeholders()._repeatable()
        words = [word for each, value in flags for word in each.metadata["flag"].spell(value)]
        return shell_join(["ortmem", self.verb, *words])

    def as_call(self) -> str:
        arguments = [f"{each.name}={_redacted(value)!r}" for each, value in self._with_placeholders()._repeatable()]
        return f"ortmem.{self.verb}({', '.join(arguments)})"

    def given(self) -> set[str]:
        return {each.name for each, _ in self._repeatable()}

    def _with_placeholders(self) -> Self:
        list(gestures_in(self.values))  # raises for a malformed gesture
        return self.from_flags(Placeholders().in_flags(self.values))

    def _repeatable(self) -> Iterator[tuple[Field[Any], Any]]:
        # The versions come last, where a reader looks for them.
        for each in sorted(self.flags(), key=lambda each: each.name == "ort"):
            value = self.values[each.name]
            is_given = each.default is MISSING or (value is not None and repr(value) != repr(each.default))
            if is_given and each.name not in ("out", "resume", "export"):
                yield each, value


def _is_group(kind: object) -> TypeGuard[type]:
    return is_dataclass(kind)


def _redacted(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_redacted(each) for each in value]
    if isinstance(value, str | Path):
        start, rest = _ONLY_PLACEHOLDERS.split(str(value), maxsplit=1)[:2]
        return redact_argument(start) + rest
    return {key: _redacted(each) for key, each in value.items()} if isinstance(value, Mapping) else value

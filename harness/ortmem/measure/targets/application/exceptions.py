"""Hears the errors and rejections that a tab's scripts do not catch.

A listener in the page would not do: it is told nothing about a script from another origin.
"""

from dataclasses import dataclass, replace

from ortmem.measure.engines.chromium.realm import Realm
from ortmem.util.text import Json

_LONGEST_TEXT = 400
_MAX_EXCEPTIONS = 100


@dataclass(frozen=True)
class Thrown:
    source: str
    text: str
    address: int | None
    """Where a C++ exception would lie, if a bare number was thrown."""
    stack: list[str]
    """Lines as V8 writes them, the innermost first."""


class Exceptions:
    def __init__(self) -> None:
        self._thrown: dict[tuple[str, int], Thrown] = {}

    def watch(self, realm: Realm) -> None:
        session, source = realm.session, realm.source
        session.on("Runtime.exceptionThrown", lambda event: self._add(event["exceptionDetails"], source))
        # A rejection is reported as its task ends, and taken back if it gets a handler later.
        session.on("Runtime.exceptionRevoked", lambda event: self._revoke(event["exceptionId"], source))

    def add(self, thrown: Thrown) -> None:
        """Add an exception that a listener in the page reported, in a browser without CDP."""
        if len(self._thrown) < _MAX_EXCEPTIONS:
            self._thrown[thrown.source, -len(self._thrown)] = replace(thrown, text=thrown.text[:_LONGEST_TEXT])

    def take(self) -> list[Thrown]:
        taken, self._thrown = list(self._thrown.values()), {}
        return taken

    def _revoke(self, number: int, source: str) -> None:
        self._thrown.pop((source, number), None)

    def _add(self, details: Json, source: str) -> None:
        if len(self._thrown) == _MAX_EXCEPTIONS:
            return
        value = details.get("exception", {})
        message, _, own_stack = _description(value, details["text"]).partition("\n    at ")
        frames = details.get("stackTrace", {}).get("callFrames") or [details]
        stack = f"    at {own_stack}".splitlines() if own_stack else []
        stack += [
            f"at {each['url']}:{each['lineNumber'] + 1}:{each['columnNumber'] + 1}"
            for each in frames
            if each.get("url")
        ]
        address = value.get("value") if isinstance(value.get("value"), int) and value["type"] == "number" else None
        text = " ".join(message.split())[:_LONGEST_TEXT]
        self._thrown[source, details["exceptionId"]] = Thrown(source, text, address, stack)


def _description(value: Json, otherwise: str) -> str:
    """Any thrown value in words. An `Error` has its stack in it."""
    if value.get("className") == "Object":
        members = (f"{each['name']}: {each.get('value')}" for each in value.get("preview", {}).get("properties", ()))
        return f"{{{', '.join(members)}}}"
    if value.get("type") == "string":
        return f'"{value["value"]}"'
    return str(value.get("description") or value.get("subtype") or value.get("type") or otherwise)

"""Parses text that people typed, and makes text safe to print on a terminal."""

import json
import re
from typing import Any

Json = dict[str, Any]
_RUNNER_COMMAND = re.compile(r"(?<![!-~]):(?=:[^:\n]*[a-zA-Z][^\n]*::)|#(?=#\w*\[)")
"""The first character of `::NAME::` after a space, where a line may wrap, and of `##[NAME]` or `##vso[NAME]`."""


def printable(text: str) -> str:
    """Text that acts neither on a terminal nor on a CI runner that reads the log, and that UTF-8 can encode."""
    shown = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "\ufffd", text)
    return _RUNNER_COMMAND.sub(r"\g<0> ", shown)


def printable_json(value: Any) -> str:
    """JSON that no CI runner acts on, with its values as they are."""
    return json.dumps(value, indent=2).replace("##", "#\\u0023")


def typed(text: str) -> Any:
    """A number, a truth value or JSON if it reads as one, else the text."""
    try:
        return json.loads(text.lower() if text.lower() in ("true", "false") else text, parse_constant=str)
    except (ValueError, RecursionError):
        return text


def shape_of(text: str) -> list[str]:
    """The sizes in `1,576`, `1x576` or `[1, 576]`."""
    return [size for size in re.split(r"[\s,x\[\]()]+", text) if size]


def shortened(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[:longest]}..."

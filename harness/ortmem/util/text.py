"""Text from people: what it stands for, and keeping it from acting on a terminal."""

import json
import re
from typing import Any


def printable(text: str) -> str:
    """Text without control codes, tabs and line ends aside, and without what UTF-8 cannot encode."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "\ufffd", text)


def typed(text: str) -> Any:
    """A number, a truth value or JSON if it reads as one, else the text."""
    try:
        return json.loads(text.lower() if text.lower() in ("true", "false") else text, parse_constant=str)
    except (ValueError, RecursionError):
        return text


def shape_of(text: str) -> list[str]:
    """The sizes in `1,576`, `1x576` or `[1, 576]`."""
    return [size for size in re.split(r"[\s,x\[\]()]+", text) if size]

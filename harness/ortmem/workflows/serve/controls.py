"""A live page has controls where the command line has flags."""

import re

_CONTROLS = {
    "shape": "the Shape field",
    "dim": "the Shape field",
    "input": "the Value field",
    "ort": "the ort-web menu",
    "bundle": "the Bundle menu",
    "provider": "the Provider menu",
    "threads": "the Threads menu",
    "proxy": "the Proxy worker menu",
    "steps": "the number of steps",
}
_FLAG = re.compile(rf"(?<![\w-])(?<!serve )(?<!run )--({'|'.join(_CONTROLS)})(?![\w-])( \d+)?")


def naming_controls(text: str) -> str:
    """A message with each flag replaced by its control, unless it is part of a command."""
    return _FLAG.sub(lambda found: _CONTROLS[found[1]] + (f" at{found[2]}" if found[2] else ""), text)

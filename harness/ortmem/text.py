"""Keeps other people's text from acting on a terminal."""

import re


def printable(text: str) -> str:
    """Text without control codes, tabs and line ends aside, and without what UTF-8 cannot encode."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "\ufffd", text)

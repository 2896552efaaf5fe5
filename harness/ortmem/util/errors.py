"""The errors that reach a user, and the exit statuses."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from enum import IntEnum


class Exit(IntEnum):
    OK = 0
    FINDING = 1
    BAD_INPUT = 2
    UNMEASURED = 125  # `git bisect run` skips a commit on this status
    INTERRUPTED = 130


class OrtmemError(Exception):
    """A failure whose message names its cause and its remedy."""

    exit_status = Exit.UNMEASURED


class InputError(OrtmemError, ValueError):
    """An argument or a file that the user gave is wrong."""

    exit_status = Exit.BAD_INPUT


class UnavailableError(OrtmemError):
    """Something that a measurement needs cannot be had: a browser, a download, room on the disk."""


def suggest(word: str, choices: Iterable[str]) -> str:
    by_folded = {choice.casefold(): choice for choice in choices}
    if near := get_close_matches(word.casefold(), by_folded, n=1):
        return f'Did you mean "{by_folded[near[0]]}"?'
    names = list(by_folded.values())
    if not names:
        return "There are none to choose from."
    return f"Choose from: {', '.join(names[:30])}{', ...' if len(names) > 30 else ''}."


def choose(what: str, word: str, choices: Iterable[str]) -> str:
    names = list(choices)
    for name in names:
        if name.casefold() == word.strip().casefold():
            return name
    raise InputError(f'Unknown {what} "{word}". {suggest(word, names)}')


@contextmanager
def explaining_os_errors(failure: str, remedy: str = "", kind: type[OrtmemError] = InputError) -> Iterator[None]:
    """Raises an `OSError` of the block as "FAILURE: its cause. REMEDY"."""
    try:
        yield
    except OSError as error:
        raise kind(f"{failure}: {error.strerror or error}. {remedy}".rstrip()) from error

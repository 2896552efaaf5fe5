"""Reading what people saved, and writing so that a kill leaves nothing half done."""

import codecs
import hashlib
import os
import re
import secrets
import tomllib
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from ortmem.errors import InputError

MAX_TEXT_BYTES = 1024 * 1024
_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def sha256(path: Path) -> str:
    """The hash of a file, read in pieces."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_typed_text(path: Path) -> str:
    """A hand-written file's text, whichever byte order mark and line ending its editor chose."""
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_TEXT_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if len(raw) > MAX_TEXT_BYTES:
        raise InputError(f"{path} is over 1 MiB, too large for a settings file. Is it the right file?")
    try:
        text = raw.decode("utf-16" if raw.startswith(_UTF16_MARKS) else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from error
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text (it holds zero bytes). Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_toml(path: Path) -> dict[str, Any]:
    """A hand-written TOML file."""
    text = read_typed_text(path)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        place = re.search(r"at line (\d+)", str(error))
        shown = _about_line(text.split("\n")[int(place[1]) - 1]) if place else ""
        raise InputError(f"{path} is not valid TOML: {error}.{shown}") from error


def _about_line(line: str) -> str:
    """A line that does not parse, and what in it may not meet the eye."""
    alike = [char for char in line if not char.isascii() and unicodedata.category(char) in ("Zs", "Cf", "Pi", "Pf")]
    hint = f" Its {unicodedata.name(alike[0], 'character').lower()} is no plain space or quote." if alike else ""
    if not hint and "\\" in line:
        hint = " Write a Windows path with / or in 'single quotes'."
    return f"{hint} The line is: {line.strip()[:80]}"


def refuse_utf16(path: Path) -> None:
    """For source code, which a browser or Python would report as a syntax error in its first line."""
    with suppress(OSError), path.open("rb") as file:  # whoever reads it next says so
        if file.read(2) in _UTF16_MARKS:
            raise InputError(f"{path} is saved as UTF-16, and code has to be UTF-8. Save it again.")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is whole and on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remove_partials(folder: Path, *patterns: str) -> None:
    """Clear away what `replacing` left when it was killed. Only for a folder that no other process writes to."""
    for pattern in patterns:
        for left in folder.glob(f"{pattern}.*.{'[0-9a-f]' * 8}.partial"):
            with suppress(OSError):
                left.unlink()


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text atomically."""
    with replacing(path) as file:
        file.write(text.encode(errors="backslashreplace"))

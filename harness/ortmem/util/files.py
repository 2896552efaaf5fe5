"""Finding files, reading what people saved, and writing so that a kill leaves nothing half done."""

import codecs
import hashlib
import io
import json
import os
import re
import secrets
import stat
import tomllib
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, Literal

from ortmem.util.errors import InputError, explaining_os_errors

MAX_TEXT_BYTES = 1024 * 1024
_LONGEST_SHOWN = 200
_BY_EFFECTIVE_IDS = os.access in os.supports_effective_ids
_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def user_path(given: str | Path, folder: Path = Path()) -> Path:
    """A path that a user named, from `folder`. It need not exist; if it does, it is a readable file or folder."""
    shown = str(given) if len(str(given)) <= _LONGEST_SHOWN else f"{str(given)[:_LONGEST_SHOWN]}..."
    try:
        path = folder / Path(given).expanduser()
        mode = path.stat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        return path
    except RuntimeError as error:
        raise InputError(f"Cannot use {shown}: there is no such user's home folder. Write the whole path.") from error
    except OSError as error:
        raise InputError(f"Cannot use {shown}: {error.strerror}. Check the path and its permissions.") from error
    except UnicodeError as error:
        raise InputError(f"Cannot use {shown}: this locale cannot spell it. Set PYTHONUTF8=1.") from error
    except ValueError as error:
        raise InputError(f"Cannot use {shown}: {error}. Check the path.") from error
    if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
        raise InputError(f"Cannot use {shown}: it is a pipe, a socket or a device. Save its content to a file.")
    if not os.access(path, (os.R_OK | os.X_OK) if stat.S_ISDIR(mode) else os.R_OK, effective_ids=_BY_EFFECTIVE_IDS):
        raise InputError(f"Cannot use {shown}: Permission denied. Check its permissions.")
    return path


def read_typed_text(path: Path) -> str:
    with explaining_os_errors(f"Cannot read {path}"), user_path(path).open("rb") as file:
        raw = file.read(MAX_TEXT_BYTES + 1)
    if len(raw) > MAX_TEXT_BYTES:
        raise InputError(f"{path} is over 1 MiB, too large for a settings file. Is it the right file?")
    try:
        return io.TextIOWrapper(io.BytesIO(raw), json.detect_encoding(raw)).read()
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from error


def read_toml(path: Path) -> dict[str, Any]:
    text = read_typed_text(path)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        place = re.search(r"at line (\d+)", str(error))
        shown = _about_line(text.split("\n")[int(place[1]) - 1]) if place else ""
        raise InputError(f"{path} is not valid TOML: {error}.{shown}") from error


def _about_line(line: str) -> str:
    """Describe a line that does not parse, and point out any character in it that only looks like a space or quote."""
    alike = [char for char in line if not char.isascii() and unicodedata.category(char) in ("Zs", "Cf", "Pi", "Pf")]
    hint = f" Its {unicodedata.name(alike[0], 'character').lower()} is no plain space or quote." if alike else ""
    if not hint and "\\" in line:
        hint = " Write a Windows path with / or in 'single quotes'."
    return f"{hint} The line is: {line.strip()[:80]}"


def refuse_utf16(path: Path) -> None:
    """For source code, which a browser or Python would report as a syntax error in its first line."""
    with suppress(OSError), path.open("rb") as file:  # the code that reads the file next reports that error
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
    with replacing(path) as file:
        file.write(text.encode(errors="backslashreplace"))


def shipped(name: Literal["web", "scenarios"]) -> Path:
    """A folder that ships inside the wheel and lies at the top of a checkout."""
    package = Path(__file__).resolve().parents[1]
    installed = package / "_data" / name
    return installed if installed.is_dir() else package.parents[1] / name

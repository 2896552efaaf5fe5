"""Environment variables: which of their values may be secrets, and `{env:NAME}`, which stands for a value."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ortmem.util.errors import InputError

PLACEHOLDER = re.compile(r"\{env:([A-Za-z_]\w*)\}", re.ASCII)
SHORTEST_SECRET = 4
"""A shorter secret occurs by chance in most texts, where masking it would only reveal what it is."""
SHORTEST_VALUE = 8
"""Shorter values are mostly switches, ports and versions. They are secrets only if their name says so."""

_SECRET_NAME = re.compile(
    r"pass|pwd|secret|token|key|auth|credential|(?<![a-z])pin(?![a-z])|ORTMEM_TEXT", re.IGNORECASE
)
_PUBLIC_NAME = re.compile(
    r"NODE_ENV|NODE_OPTIONS|LANG|LANGUAGE|LC_\w+|TERM|COLORTERM|USER|USERNAME|LOGNAME|HOSTNAME|PWD|OLDPWD|\w*PATH"
    r"|npm_package_(name|version)|npm_lifecycle_event|GITHUB_(SHA|REF\w*|\w+_REF|REPOSITORY\w*|WORKFLOW|JOB)"
    r"|PYTEST_CURRENT_TEST|PORT|BROWSER"
)
_ASSIGNMENT = re.compile(
    r"""(?<![^\s;&|("'])(?P<name>[A-Za-z_-][^\s=;&|"'{}]*)=(?P<quote>["']?)"""
    r"""(?P<value>(?<=")(?:\\.|[^"\\])*|(?<=')[^']*|(?:\\.|[^\s;&|)"'\\])+)"""
)
_VARIABLE_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_MAX_ENV_FILE_BYTES = 1024 * 1024


def placeholder(name: str) -> str:
    return f"{{env:{name}}}"


def expand(text: str, purpose: str) -> str:
    """Replaces each `{env:NAME}` with its value. `purpose` names the text in an error, as in "--build"."""
    for name in PLACEHOLDER.findall(text):
        if not os.environ.get(name):
            raise InputError(f"{purpose} needs the environment variable {name}, which is not set or is empty. Set it.")
    return PLACEHOLDER.sub(lambda match: os.environ[match[1]], text)


def may_be_secret(name: str, value: str) -> bool:
    if _PUBLIC_NAME.fullmatch(name) or (os.path.isabs(value) and os.path.exists(value)):  # noqa: PTH110, PTH117
        return False
    return len(value) >= (SHORTEST_SECRET if _SECRET_NAME.search(name) else SHORTEST_VALUE)


def in_env_files(folder: Path) -> list[tuple[str, str]]:
    """The names and values in a folder's `.env`, `.env.local` and the like."""
    found: list[tuple[str, str]] = []
    for path in folder.glob(".env*"):
        with suppress(OSError):
            if path.is_file() and path.stat().st_size <= _MAX_ENV_FILE_BYTES:
                found += _parse_env_file(path)
    return found


def in_command(command: str) -> dict[str, str]:
    """What a shell command assigns, as in `TOKEN=abc npm run build` or `--api-key=abc`."""
    return {name: match["value"] for match in _ASSIGNMENT.finditer(command) if (name := _assigned_name(match))}


def command_with_placeholders(command: str, environment: Mapping[str, str] = os.environ) -> str:
    """A shell command that takes its assignments' values, and any value of the environment in it, from variables."""

    def replaced(match: re.Match[str]) -> str:
        name = _assigned_name(match)
        return f"{match['name']}={match['quote']}{placeholder(name)}" if name else match[0]

    command = _ASSIGNMENT.sub(replaced, command)
    for name, value in sorted(environment.items(), key=lambda variable: -len(variable[1])):
        if value in command and _VARIABLE_NAME.fullmatch(name) and may_be_secret(name, value):
            # With one group, splitting leaves the names of earlier placeholders at the odd places.
            parts = PLACEHOLDER.split(command)
            command = "".join(
                placeholder(part) if index % 2 else part.replace(value, placeholder(name))
                for index, part in enumerate(parts)
            )
    return command


def name_for(label: str) -> str:
    """The variable that stands for some text, named after its selector or key: `#api-key` has ORTMEM_TEXT_API_KEY."""
    return "_".join(["ORTMEM_TEXT", *re.findall(r"[A-Z0-9]+", label.upper())])


def _assigned_name(match: re.Match[str]) -> str | None:
    """None if the value is no secret: it is empty, it refers to another variable, or it is an ordinary option's."""
    name, value = match["name"], match["value"]
    is_a_reference = PLACEHOLDER.fullmatch(value) or (match["quote"] != "'" and re.match(r"\$[({A-Za-z_]|`", value))
    if not value or is_a_reference or _PUBLIC_NAME.fullmatch(name):
        return None
    if _VARIABLE_NAME.fullmatch(name):
        return name
    return name_for(name) if _SECRET_NAME.search(name) else None


def _parse_env_file(path: Path) -> list[tuple[str, str]]:
    # Imported late, since most folders have no such file. Its `dotenv_values` would log each line that it cannot parse.
    from dotenv.parser import parse_stream

    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return [(each.key, each.value) for each in parse_stream(file) if each.key and each.value]

"""Stored values as files, and the migrations that open those of earlier releases."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from ortmem.schema.data import FORMAT, Data
from ortmem.schema.run import INTERRUPTED, Run
from ortmem.util.errors import InputError, explaining_os_errors
from ortmem.util.files import user_path, write_text

Stored = TypeVar("Stored", bound=Data)

_CONCLUDING_KEYS = {"bisect": "outcome", "advise": "variants", "nightly": "regressions"}


def write(path: Path, value: Data) -> None:
    write_text(path, json.dumps(value.model_dump()))


def parse(path: Path, kind: type[Stored]) -> Stored:
    with explaining_os_errors(f"Cannot read {path}"):
        return decode(user_path(path).read_bytes(), kind, str(path), "Move it away to read the rest.")


def decode(content: bytes, kind: type[Stored], name: str, remedy: str) -> Stored:
    with checking(name, remedy):
        fields = json.loads(content)
        if fields["format"] > FORMAT:
            raise InputError(f"{name} has format {fields['format']}, from a later ortmem. Upgrade to read it.")
        return kind.model_validate(_with_workflow(fields) if issubclass(kind, Run) else fields)


@contextmanager
def checking(name: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"]))
        cause = f"{where}: {problem['msg']}".removeprefix(": ").replace("Value error, ", "")
        raise InputError(f"{name} is damaged, or is not ortmem's ({cause[:200]}). {remedy}") from error
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise InputError(f"{name} is damaged, or is not ortmem's. {remedy}") from error


def _with_workflow(run: dict[str, Any]) -> dict[str, Any]:
    """The first release stored neither the workflow nor whether it finished. Its command and its conclusions tell."""
    if "workflow" in run:
        return run
    conclusions, commands = run.get("conclusions", {}), (run.get("command") or "").splitlines()
    for workflow, key in _CONCLUDING_KEYS.items():
        if key in conclusions:
            return run | {"workflow": workflow}
    if len(commands) != 1:
        return run | {"workflow": "report"}
    verb = commands[0].removeprefix("ortmem")[1:].replace("(", " ").partition(" ")[0]
    if verb in _CONCLUDING_KEYS and not conclusions:
        return run | {"workflow": verb, "unfinished": INTERRUPTED}
    return run | {"workflow": verb if verb in ("run", "profile", "app") else "report"}

"""Builds from npm. The `npm` program does the asking, so the user's mirror, proxy and token apply."""

import base64
import hashlib
import json
import os
import tempfile
from pathlib import Path
from typing import Any

from ortmem.inputs.builds import quirks, tarball
from ortmem.inputs.builds.versions import Index, Source
from ortmem.schema.refs import ORT_WEB
from ortmem.util.errors import InputError, UnavailableError
from ortmem.util.system import run_program

_INDEX_TIMEOUT_S = 45
_DOWNLOAD_TIMEOUT_S = 900


class Npm(Source):
    name = "npm"

    def __init__(self, program: str, folder: Path | None = None) -> None:
        self._program, self._folder = program, folder
        registries = [value for key, value in os.environ.items() if key.lower() == "npm_config_registry"]
        self.key = " ".join(["npm", *registries])

    def index(self, package: str = ORT_WEB) -> Index:
        """The published versions. Without retries: offline, the caller has a stored index to use."""
        asked = ["view", package, "name", "versions", "dist-tags", "time", "--fetch-retries=0"]
        answer = _first(self._ask(asked, _INDEX_TIMEOUT_S))
        versions = answer.get("versions", [])
        listed = [versions] if isinstance(versions, str) else versions
        return Index(listed, answer.get("dist-tags", {}), answer.get("time", {}), package)

    def download(self, version: str, target: Path, pick: quirks.Pick = quirks.served) -> str:
        """Unpack a version into `target`. Returns the integrity that it was checked against."""
        with tempfile.TemporaryDirectory(dir=target) as scratch:
            # npm checks the download against the registry's hash; this checks what it then wrote.
            asked = ["pack", f"{ORT_WEB}@{version}", "--ignore-scripts", "--pack-destination", scratch]
            answer = _first(self._ask(asked, _DOWNLOAD_TIMEOUT_S))
            integrity = str(answer.get(ORT_WEB, answer).get("integrity", ""))
            packed = next(Path(scratch).glob("*.tgz"), None)
            if packed is None or not _matches(packed, integrity):
                raise UnavailableError(f"ort-web {version} from npm failed its integrity check. Try again.")
            try:
                tarball.unpack(packed, target, pick)
            except InputError as error:
                raise UnavailableError(f"npm's tarball of ort-web {version} is damaged.") from error
        return integrity

    def _ask(self, arguments: list[str], timeout: float) -> Any:
        shown = f"`npm {' '.join(arguments[:2])}`"
        remedy = "Check the network and `npm config get registry`, or use --cdn."
        # It runs in the user's folder, whose .npmrc may name the registry. Without --force it would refuse to
        # when that project's devEngines asks for another package manager or Node.js.
        command = [self._program, *arguments, "--json", "--no-update-notifier", "--force", "--loglevel=error"]
        done = run_program(command, timeout, f"{shown} failed", remedy, cwd=self._folder)
        try:
            answer = json.loads(done.stdout)
        except ValueError:
            answer = None
        if done.returncode == 0 and answer:
            return answer
        reported = answer.get("error", {}).get("summary") if isinstance(answer, dict) else None
        if arguments[1] != ORT_WEB and arguments[0] == "view" and "E404" in done.stdout:
            raise InputError(f'There is no package "{arguments[1]}" in the registry. Check its name.')
        cause = (reported or done.stderr.strip() or "no answer").splitlines()[0]
        raise UnavailableError(f"{shown} failed: {cause.rstrip('.')}. {remedy}")


def _first(answer: Any) -> Any:
    """npm wraps a single answer in a list or not, by command and by its own version."""
    return answer[0] if isinstance(answer, list) else answer


def _matches(path: Path, integrity: str) -> bool:
    algorithm, _, expected = integrity.partition(" ")[0].partition("-")
    if algorithm not in hashlib.algorithms_guaranteed:
        return False
    with path.open("rb") as file:
        return base64.b64encode(hashlib.file_digest(file, algorithm).digest()).decode() == expected

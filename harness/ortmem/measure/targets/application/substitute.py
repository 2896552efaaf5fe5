"""Has an application load another form of its model. `web/probe/substitute.js` gives the session its options."""

import json
import posixpath
from pathlib import Path
from urllib.parse import quote

from ortmem.schema.app_trial import Substitute

_SIGNAL = "substitute "


def replaced_files(substitute: Substitute | None) -> dict[str, Path]:
    """The files to serve instead of the application's, by URL path."""
    if not substitute:
        return {}
    external = {_beside(substitute, location): file for location, file in substitute.external_data.items()}
    return {path: Path(file.path) for path, file in {substitute.path: substitute.file, **external}.items()}


def substitute_signals(substitute: Substitute | None) -> list[str]:
    if not substitute:
        return []
    external = {location: quote(_beside(substitute, location)) for location in substitute.external_data}
    model = {"path": substitute.path, "bytes": substitute.file.size}
    return [_SIGNAL + json.dumps(model | {"options": substitute.options, "external": external})]


def _beside(substitute: Substitute, location: str) -> str:
    return posixpath.join(posixpath.dirname(substitute.path), location)

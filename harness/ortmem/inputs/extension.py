"""A browser extension's folder, and what its manifest says."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import json5

from ortmem.schema.app_trial import EXTENSION_MANIFEST, App
from ortmem.util.errors import InputError, explaining_os_errors
from ortmem.util.text import Json


def is_in(folder: Path) -> bool:
    """A web application's manifest has the same name, but no `manifest_version`."""
    with suppress(OSError, ValueError):
        return b'"manifest_version"' in (folder / EXTENSION_MANIFEST).read_bytes()
    return False


class Manifest:
    def __init__(self, folder: Path) -> None:
        path = folder / EXTENSION_MANIFEST
        try:
            with explaining_os_errors(f"Cannot read {path}"):
                found = json5.loads(path.read_text(encoding="utf-8-sig"))  # Chromium allows comments
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is not valid JSON: {error}. Mend it.") from error
        self.fields: Json = found if isinstance(found, dict) else {}

    @property
    def page(self) -> str | None:
        """The popup, or else the side panel or another page of its own."""
        named = [
            *self._strings("action", "default_popup"),
            *self._strings("side_panel", "default_path"),
            *self._strings("chrome_url_overrides", "newtab"),
            *self._strings("options_ui", "page"),
            *self._strings("options_page"),
        ]
        return next((name.lstrip("/") for name in named if name), None)

    @property
    def scripts(self) -> list[str]:
        return [*self._strings("background", "service_worker"), *self._strings("content_scripts", "js")]

    @property
    def scripted_sites(self) -> list[str]:
        """The patterns of the addresses in which it may run a content script."""
        may_inject = "scripting" in self._strings("permissions")
        return [
            *self._strings("content_scripts", "matches"),
            *(self._strings("host_permissions") if may_inject else []),
        ]

    def _strings(self, *keys: str) -> list[str]:
        """Those under a path of keys, through any lists on the way. What is malformed is the browser's to refuse."""
        found: list[Any] = [self.fields]
        for key in keys:
            values = [each.get(key) for each in found if isinstance(each, dict)]
            found = [member for value in values for member in (value if isinstance(value, list) else [value])]
        return [each for each in found if isinstance(each, str)]


def check(app: App) -> None:
    """Refuses what cannot work, before a browser starts."""
    manifest = Manifest(app.folder)
    if manifest.fields.get("manifest_version") != 3:
        raise InputError(f"{app.address} is no extension of Manifest V3, and Chromium loads no other. Build it for V3.")
    flags = {"--attach": app.attached, "--storage-state": app.storage_state_path, "--base": app.asked_base}
    if flag := next((name for name, is_given in flags.items() if is_given), None):
        raise InputError(f"{flag} does not go with an extension, which is loaded into a new profile. Drop it.")
    page = None if app.url else app.page or manifest.page
    if page and not (app.folder / re.split("[?#]", page)[0]).is_file():
        raise InputError(f"The extension in {app.address} has no {page}. Build it first, or name a page with --page.")
    if app.step and not (page or app.url):
        raise InputError(
            f"The extension in {app.address} has no popup or side panel to take a step in. With --page, name a page "
            "of its own, or the URL of a page in which its content script runs."
        )

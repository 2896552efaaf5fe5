"""Loads a browser extension, unpacked, from a copy that has the probe as its first content script.

No command of the browser's protocol runs a script in an extension's isolated world before the extension's own.
"""

import json
import shutil
from collections.abc import Sequence
from contextlib import AsyncExitStack
from pathlib import Path

from ortmem.inputs.extension import Manifest
from ortmem.inputs.own_output import holds_results
from ortmem.inputs.scripts import PROBE_IN_AN_EXTENSION
from ortmem.measure.engines.chromium.related_targets import BLANK_EXTENSION_PAGE
from ortmem.measure.engines.chromium.tab import ChromiumTab
from ortmem.measure.engines.protocol import ProtocolError
from ortmem.measure.server.static_folder import why_private
from ortmem.measure.subject import EndedError
from ortmem.schema.app_trial import EXTENSION_MANIFEST, App
from ortmem.util import disk
from ortmem.util.background import in_thread
from ortmem.util.children import Children
from ortmem.util.errors import UnavailableError

SIGNAL = "extension"
_UNKNOWN_COMMAND = ("wasn't found", "not available", "not supported")


async def load(app: App, tab: ChromiumTab, stack: AsyncExitStack) -> str:
    """Load the extension and return its origin.

    The tab must be watched already, so that its service worker is probed.
    """
    copy = Children(stack).folder.resolve() / "extension"
    await in_thread(_copy_with_probe, app.folder, copy, tab.realms.probe_script())
    try:
        origin = await tab.browser.load_extension(copy)
    except ProtocolError as error:
        if any(words in str(error) for words in _UNKNOWN_COMMAND):
            raise UnavailableError(
                f"{tab.browser.description} cannot load an extension. Run `ortmem setup`, or pass --browser with a "
                "current Chromium that is no headless shell."
            ) from error
        cause = str(error).replace(str(copy), app.address).rstrip(".")
        raise EndedError.by("error", f"The browser refused the extension in {app.address}: {cause}.") from error
    if app.url:
        await tab.guard_extension(origin)
    return origin


def first_page(app: App, origin: str) -> str:
    """An extension with no page of its own gets an empty one, so that the tab is in the extension's process."""
    return app.url or f"{origin}/{app.page or Manifest(app.folder).page or BLANK_EXTENSION_PAGE}"


def _copy_with_probe(folder: Path, copy: Path, probe: str) -> None:
    def left_out(parent: str, names: Sequence[str]) -> list[str]:
        paths = [Path(parent, name) for name in names]
        return [each.name for each in paths if not each.exists() or why_private(folder, each) or holds_results(each)]

    manifest = Manifest(folder)
    fields = dict(manifest.fields)
    if probe and (sites := manifest.scripted_sites):
        entry = {"matches": sites, "js": [PROBE_IN_AN_EXTENSION], "run_at": "document_start", "all_frames": True}
        fields["content_scripts"] = [entry | {"match_about_blank": True}, *fields.get("content_scripts", ())]
    with disk.writing_temporary_files(copy.parent.parent):
        shutil.copytree(folder, copy, ignore=left_out, copy_function=shutil.copyfile)
        (copy / EXTENSION_MANIFEST).write_text(json.dumps(fields), encoding="utf-8")
        (copy / PROBE_IN_AN_EXTENSION).write_text(probe, encoding="utf-8")
        (copy / BLANK_EXTENSION_PAGE).write_text("<!doctype html>", encoding="utf-8")

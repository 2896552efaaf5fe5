"""The kinds of browser, and what each lets ortmem read."""

from typing import Literal

from ortmem.schema.meters import COLLECTED_METERS, PROCESS_METERS

EngineName = Literal["chromium", "firefox", "webkit", "remote"]

ENGINE_TITLES: dict[EngineName, str] = {
    "chromium": "Chromium",
    "firefox": "Firefox",
    "webkit": "WebKit",
    "remote": "a remote browser",
}
_ONLY_IN_CHROMIUM = (
    "js_heap",
    "array_buffers",
    "dom_nodes",
    "listeners",
    "frames",
    "popups",
    "gpu_process_rss",
    "unexplained",
)


def unreadable_in(engine: EngineName) -> dict[str, str]:
    """The meters that an engine cannot read, and why."""
    if engine == "chromium":
        return {}
    beyond_reach = (*COLLECTED_METERS, *PROCESS_METERS) if engine == "remote" else ()
    return dict.fromkeys((*_ONLY_IN_CHROMIUM, *beyond_reach), f"ortmem cannot read it in {ENGINE_TITLES[engine]}")

"""The command line with which ortmem starts Chromium."""

import re
import sys
from collections.abc import Sequence

from playwright.async_api import BrowserType
from playwright.async_api import Error as PlaywrightError

from ortmem.measure.engines.chromium.proxy import DEAD_PROXY
from ortmem.schema.trial import Provider
from ortmem.util import system

_FLAGS = (
    "--enable-precise-memory-info",
    "--enable-unsafe-webgpu",  # lets SwiftShader stand in where there is no GPU
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-quic",
    "--disable-sync",
    "--no-pings",
    # Whatever the browser still asks for by itself goes to a proxy that is never looked up.
    # A trial's own context does not use that proxy.
    f"--proxy-server={DEAD_PROXY}",
    "--host-resolver-rules=MAP background.invalid ~NOTFOUND",
)
_KEEP_ADDRESSES = "--no-compact"
"""V8 forgets where a traced object was made when it moves one that it has numbered."""
_DISABLE = "--disable-features="
_FEATURES_OFF = (
    "ReadAnythingOmniboxChip",  # runs a script in the page a second after it loads, which adds 270 KiB to its heap
    "WebUIOmniboxPopup",  # these two each start a renderer with every tab
    "WebUIOmniboxAimPopup",
)


def flags_for(provider: Provider, *, more: Sequence[str] = ()) -> tuple[str, ...]:
    """The command line for trials on a provider."""
    features = ["WebMachineLearningNeuralNetwork"] if provider == "webnn" else []
    # Chromium heeds only the last of two such flags.
    features += [flag.partition("=")[2] for flag in more if flag.startswith("--enable-features=")]
    for_v8 = [_KEEP_ADDRESSES, *(flag.partition("=")[2] for flag in more if flag.startswith("--js-flags="))]
    flags = [*_FLAGS, *(flag for flag in more if not flag.startswith(("--enable-features=", "--js-flags=")))]
    flags.append(f"--js-flags={' '.join(for_v8)}")
    if provider != "wasm" and system.has_gpu():
        flags.append("--enable-gpu")
        if system.needs_vulkan():
            features.append("Vulkan")
            flags += ["--use-angle=vulkan", "--disable-vulkan-surface"]
    return (*flags, *([f"--enable-features={','.join(features)}"] if features else []))


async def with_features_off(chromium: BrowserType, flags: Sequence[str]) -> list[str]:
    """Chromium heeds only the last such flag, so ortmem's has to name the user's features, and Playwright's."""
    playwrights = []
    try:
        await chromium.launch(executable_path=sys.executable)
    except PlaywrightError as error:  # it gives its flags away only when a program refuses them
        playwrights = re.findall(rf"{_DISABLE}(\S+)", str(error))[:1]
    given = [flag.removeprefix(_DISABLE) for flag in flags if flag.startswith(_DISABLE)]
    others = [flag for flag in flags if not flag.startswith(_DISABLE)]
    return [*others, _DISABLE + ",".join([*playwrights, *_FEATURES_OFF, *given])]

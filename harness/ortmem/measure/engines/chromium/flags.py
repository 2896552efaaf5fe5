"""The command line with which ortmem starts Chromium."""

from collections.abc import Sequence

from ortmem.measure.engines.chromium.proxy import DEAD_PROXY, Proxy
from ortmem.schema.trial import Provider
from ortmem.util import system

_UNATTENDED = (
    "--headless",
    "--no-first-run",
    "--no-default-browser-check",
    "--disable-search-engine-choice-screen",
    "--disable-hang-monitor",
    "--disable-prompt-on-repost",
    "--password-store=basic",
    "--use-mock-keychain",
    "--mute-audio",
    "--disable-dev-shm-usage",  # a container's /dev/shm is small
    # With this flag and the next, the started process does not relaunch itself as another process on Windows.
    "--do-not-de-elevate",
    "--edge-skip-compat-layer-relaunch",
)
_AS_UNDER_PLAYWRIGHT = (
    "--allow-pre-commit-input",
    "--blink-settings=primaryHoverType=2,availableHoverTypes=2,primaryPointerType=4,availablePointerTypes=4",
    "--disable-back-forward-cache",
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-field-trial-config",
    "--disable-ipc-flooding-protection",
    "--disable-popup-blocking",
    "--disable-renderer-backgrounding",
    "--force-color-profile=srgb",
    "--hide-scrollbars",
)
"""So that an action does what it does in the user's own Playwright scripts."""
_NO_WORK_OF_ITS_OWN = (
    "--disable-background-networking",
    "--disable-breakpad",
    "--disable-component-extensions-with-background-pages",
    "--disable-component-update",
    "--disable-default-apps",
    "--disable-domain-reliability",
    "--disable-edgeupdater",
    "--disable-extensions",
    "--disable-quic",
    "--disable-stack-profiler",
    "--disable-sync",
    "--disable-updater-scheduler",
    "--metrics-recording-only",
    "--no-pings",
    "--no-service-autorun",
    "--optimization-guide-performance-class=8",  # or it runs a benchmark in a process of its own to find that out
    # Whatever the browser still asks for by itself goes to a proxy that is never looked up.
    # A trial's own context does not use that proxy.
    f"--proxy-server={DEAD_PROXY}",
    "--host-resolver-rules=MAP background.invalid ~NOTFOUND",
)
_FOR_MEASURING = (
    "--enable-precise-memory-info",
    "--enable-unsafe-swiftshader",  # these two let SwiftShader stand in where there is no GPU
    "--enable-unsafe-webgpu",
)
LOADS_EXTENSIONS = "--enable-unsafe-extension-debugging"
_KEEP_ADDRESSES = "--no-compact"
"""Turns off heap compaction.

V8 forgets where a traced object was allocated if it moves the object after numbering it.
"""
_FEATURES_OFF = (
    "ReadAnythingOmniboxChip",  # runs a script in the page a second after it loads, which adds 270 KiB to its heap
    "WebUIOmniboxPopup",  # these two each start a renderer with every tab
    "WebUIOmniboxAimPopup",
    "SpareRendererForSitePerProcess",  # starts another renderer whenever one is taken
    # These ask the network for something.
    "AimEnabled",
    "LensOverlay",
    "MediaRouter",
    "NetworkTimeServiceQuerying",
    "OptimizationHints",
    "PreconnectToSearch",
    # Playwright's navigation, input, routes or saved storage do not work with these.
    "AvoidCorsURLLoaderRestartOnRedirect",
    "AvoidUnnecessaryBeforeUnloadCheckSync",
    "DestroyProfileOnBrowserClose",
    "HttpsFirstBalancedModeAutoEnable",
    "HttpsUpgrades",
    "PaintHolding",
    "ThirdPartyStoragePartitioning",
)
_ENABLE = "--enable-features="
_DISABLE = "--disable-features="
_FOR_V8 = "--js-flags="
"""Chromium obeys only the last occurrence of these three flags, so the user's values are merged with ortmem's."""


def flags_for(provider: Provider, *, more: Sequence[str] = (), with_extensions: bool = False) -> tuple[str, ...]:
    """The command line for trials on a provider, with the user's flags in `more`."""

    def given(prefix: str) -> list[str]:
        return [flag.removeprefix(prefix) for flag in more if flag.startswith(prefix)]

    flags = [*_UNATTENDED, *_AS_UNDER_PLAYWRIGHT, *_NO_WORK_OF_ITS_OWN, *_FOR_MEASURING]
    if with_extensions:  # they run in the browser's own context, which then needs the network
        proxy = Proxy.from_environment()
        flags.remove("--disable-extensions")
        flags += [LOADS_EXTENSIONS, f"--proxy-server={proxy.rules}", f"--proxy-bypass-list={proxy.bypass}"]
    flags += [flag for flag in more if not flag.startswith((_ENABLE, _DISABLE, _FOR_V8))]
    features = ["CDPScreenshotNewSurface", *(["WebMachineLearningNeuralNetwork"] if provider == "webnn" else [])]
    if provider != "wasm" and system.has_gpu():
        flags.append("--enable-gpu")
        if system.needs_vulkan():
            features.append("Vulkan")
            flags += ["--use-angle=vulkan", "--disable-vulkan-surface"]
    return (
        *flags,
        _ENABLE + ",".join([*features, *given(_ENABLE)]),
        features_off(given(_DISABLE)),
        _FOR_V8 + " ".join([_KEEP_ADDRESSES, *given(_FOR_V8)]),
    )


def features_off(more: Sequence[str] = ()) -> str:
    return _DISABLE + ",".join([*_FEATURES_OFF, *more])

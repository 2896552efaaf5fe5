"""Checks what works on this machine."""

import asyncio
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from ortmem.inputs.builds import versions
from ortmem.inputs.builds.catalog import default_source
from ortmem.measure.engines.chromium.cdp import evaluate
from ortmem.measure.engines.chromium.find import full_browsers, installed, named_browser, playwrights_own, with_windows
from ortmem.measure.engines.firefox import Firefox
from ortmem.measure.engines.install import install
from ortmem.measure.engines.launched import LaunchedEngine
from ortmem.measure.engines.protocol import ProtocolError
from ortmem.measure.engines.webkit import WebKit
from ortmem.measure.runner import Runner
from ortmem.measure.server.site import Site
from ortmem.schema.trial import Provider
from ortmem.util import cache, system
from ortmem.util.background import run_blocking
from ortmem.util.cache import cache_root
from ortmem.util.errors import OrtmemError, UnavailableError
from ortmem.util.units import GIB, counted, format_size

_TIMEOUT_S = 60
_BY_HAND = {
    "chromium": "Install Chromium or Chrome, then pass --browser PATH.",
    "firefox": "Install Firefox, then set ORTMEM_FIREFOX to its path.",
    "webkit": "WebKitGTK is for Linux, and needs its MiniBrowser and Xvfb. For Safari, use --engine remote.",
}


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str
    needed: bool = False
    """Nothing can be measured without it."""


def set_up(engine: str, browser: str | None, say: Callable[[str], None]) -> None:

    def works() -> bool:
        is_chromium = engine == "chromium"
        check = (
            run_blocking(_browser(named_browser(browser), features=False))[0]
            if is_chromium
            else engine_is_there(engine)
        )
        say(f"{'Browser' if check.ok else 'No working browser'}: {check.detail}")
        return check.ok

    if engine == "remote":
        say("A remote browser needs nothing installed.")
    elif not works():
        if engine == "chromium" and named_browser(browser):
            raise UnavailableError("The browser that --browser or ORTMEM_BROWSER names does not start. Name another.")
        if not install(works, say, engine):
            raise UnavailableError(f"No browser could be installed. {_BY_HAND[engine]}")


def check_all(browser: str | None) -> list[Check]:
    chromium = run_blocking(_browser(named_browser(browser), features=True))
    return [
        *chromium,
        _full_browser(browser),
        *map(engine_is_there, ("firefox", "webkit")),
        _builds(),
        _cache(),
        _memory(),
    ]


def engine_is_there(name: str) -> Check:
    engine = LaunchedEngine(Firefox if name == "firefox" else WebKit)
    try:
        description = run_blocking(engine.describe())
    except OrtmemError as error:
        return Check(name, False, str(error))
    return Check(name, True, f"{engine.program} {description}")


async def _browser(program: str | None, *, features: bool) -> list[Check]:
    try:
        async with Runner.open(program) as runner:
            browser = await runner.chromium.browser_for("wasm")
            checks = [Check("browser", True, f"{browser.program} {browser.version}", needed=True)]
            if features:
                checks.append(await _peaks(runner))
                checks += [await _provider(runner, name) for name in ("wasm", "webgpu", "webnn")]
            return checks
    except OrtmemError as error:
        return [Check("browser", False, str(error), needed=True)]


async def _provider(runner: Runner, provider: Provider) -> Check:
    remedies = {
        "wasm": "Use a current Chromium: pass --browser PATH.",
        "webgpu": "--provider webgpu needs a Chromium with a GPU or SwiftShader: pass --browser PATH.",
        "webnn": "--provider webnn needs a Chromium built with WebNN, such as Chrome: pass --browser PATH.",
    }
    browser = await runner.chromium.browser_for(provider)
    site = runner.server.sites["doctor"] = Site(
        f"{runner.server.origin}/trial/doctor/", "blank.html", {"blank.html": ""}
    )
    site.add_shipped("runner")
    try:
        async with asyncio.timeout(_TIMEOUT_S):
            tab = await browser.open_target()
            await tab.transport.send("Page.navigate", {"url": site.url})
            found = await evaluate(
                tab.transport, f"import('{site.root}ortmem/runner/features.js').then((m) => m.{provider}())"
            )
    except (ProtocolError, TimeoutError) as error:
        cause = str(error).partition("\n")[0].rstrip(".") or "No answer"
        return Check(provider, False, f"{cause}. {remedies[provider]}", needed=provider == "wasm")
    return Check(provider, True, found, needed=provider == "wasm")


async def _peaks(runner: Runner) -> Check:
    pids = await (await runner.chromium.browser_for("wasm")).pids("browser")
    if not pids:
        detail = "the browser hides its processes, so RSS and --max-memory will not work. Use another build of it."
        return Check("peaks", False, detail)
    exact = system.ProcessMeter(pids[0]).exact_peaks
    return Check("peaks", True, "exact, from the kernel" if exact else "polled; a very short spike can be missed")


def _builds() -> Check:
    source = default_source()
    cached = len(cache.names("builds"))
    try:
        latest = versions.resolve("latest", source.index())[0]
    except OrtmemError as error:
        return Check("builds", False, f"{error} {counted(cached, 'cached build')} can be used.", needed=not cached)
    return Check("builds", True, f"from {source.name}; the latest is {latest}", needed=True)


def _cache() -> Check:
    try:
        cache_root().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=cache_root()):
            size = sum(entry.size for entry in cache.entries())
    except OSError as error:
        detail = f"{cache_root()}: {error.strerror}. Point ORTMEM_CACHE at a folder that can be written."
        return Check("cache", False, detail, needed=True)
    return Check("cache", True, f"{format_size(size)} in {cache_root()}", needed=True)


def _memory() -> Check:
    free = system.available_memory()
    enough = free >= 7 * GIB
    return Check("memory", enough, f"{format_size(free)} free" + ("" if enough else "; `ceiling` needs 7 GiB."))


def set_up_a_full_browser(say: Callable[[str], None], *, is_needed: bool) -> None:
    """For extensions and `ortmem record`. A headless shell does for all the rest."""

    def works() -> bool:
        check = _full_browser(None)
        if check.ok:
            say(f"Browser for extensions and `record`: {check.detail}")
        return check.ok

    if works() or install(works, say, "window"):
        return
    problem = "No browser for extensions and `record` could be installed. For those, install Chromium or Chrome."
    if is_needed:
        raise UnavailableError(problem)
    say(problem)


def _full_browser(browser: str | None) -> Check:
    found = full_browsers(installed(browser))
    if not found:
        with suppress(UnavailableError):
            found = [with_windows(browser, playwrights_own())]
    return Check("full", bool(found), found[0] if found else "extensions and `record` need one. Run `ortmem setup`.")

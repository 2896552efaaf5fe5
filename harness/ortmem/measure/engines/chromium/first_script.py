"""Runs an expression in an extension's service worker just before the worker's own script.

The browser adds the extension's API to a worker only after the probe has run, so the probe needs this second turn.
"""

from contextlib import suppress

from ortmem.measure.engines.protocol import ProtocolError, Session
from ortmem.util.background import start_task
from ortmem.util.text import Json

_PAUSED = "Debugger.paused"


def before_the_first_script(session: Session, expression: str, *, keeps_debugger: bool) -> list[tuple[str, Json]]:
    """Listen for the pause, and return the commands that ask for it."""

    def paused(event: Json) -> None:
        if event["reason"] != "instrumentation":
            return
        if event["data"]["url"].startswith("chrome-extension:"):
            session.off(_PAUSED, paused)
            start_task(run_and_resume())
        else:
            start_task(session.ask("Debugger.resume"))

    async def run_and_resume() -> None:
        with suppress(ProtocolError):
            await session.ask("Runtime.evaluate", {"expression": expression})
            await session.ask("Debugger.disable")  # which also removes the breakpoint, and resumes
            if keeps_debugger:
                await session.ask("Debugger.enable")

    session.on(_PAUSED, paused)
    breakpoint_at = {"instrumentation": "beforeScriptExecution"}
    return [("Debugger.enable", {}), ("Debugger.setInstrumentationBreakpoint", breakpoint_at)]

"""Follows service workers, which the browser stops and starts again whenever it likes.

A service worker keeps its target and its sessions when it is stopped, but loses its memory. So each of its lives is a
realm of its own.
"""

import asyncio
from collections import Counter
from collections.abc import Callable, Mapping

from ortmem.measure.engines.chromium.realm import RESUME, SERVICE_WORKER, Realm
from ortmem.measure.engines.protocol import Session
from ortmem.schema.record import later_life
from ortmem.util.background import start_task
from ortmem.util.text import Json

Adopt = Callable[[Session, Json], None]
"""Starts following a target, given its session and its `Target.attachedToTarget` event."""


class ServiceWorkers:
    def __init__(self, realms: Mapping[str, Realm], adopt: Adopt) -> None:
        """`realms` has the tab's living realms by source, and is kept up to date by its owner."""
        self._realms, self._adopt = realms, adopt
        self._stops: Counter[str] = Counter()
        """By target, how often the browser has stopped it."""

    def current_life(self, first_life: str, target_id: str) -> str:
        """The source name of a service worker whose first life had the name `first_life`."""
        stops = self._stops[target_id]
        return later_life(first_life, stops + 1) if stops else first_life

    def attach(self, session: Session, event: Json) -> bool:
        """Take note of a new session with a service worker. Returns whether the worker needs a new realm.

        A service worker is attached once for each document that it serves. One session is used until its document ends,
        and then another takes over.
        """
        session.on("Inspector.targetCrashed", lambda _: self._await_restart(session, event))
        target_id = event["targetInfo"]["targetId"]
        known = next((realm for realm in self._living() if realm.target_id == target_id), None)
        if known is None:
            return True
        stops = self._stops[target_id]

        def take_over() -> None:
            if not session.closed and self._stops[target_id] == stops:
                self._adopt(session, event)

        known.session.on_close.append(take_over)
        start_task(_resume_after(known, session))
        return False

    async def end_redundant_ones(self, page: Session) -> None:
        """Stop replaced and unregistered service workers, which an attached session would keep running."""

        def updated(event: Json) -> None:
            ours = {realm.target_id for realm in self._living()}
            for version in event["versions"]:
                if version["status"] == "redundant" and version.get("targetId") in ours:
                    start_task(page.send("ServiceWorker.stopWorker", {"versionId": version["versionId"]}))

        page.on("ServiceWorker.workerVersionUpdated", updated)
        await page.ask("ServiceWorker.enable")

    def _living(self) -> list[Realm]:
        return [realm for realm in self._realms.values() if realm.kind == SERVICE_WORKER]

    def _await_restart(self, session: Session, event: Json) -> None:
        """Call this when the browser has stopped the worker, which CDP reports as a crash."""

        def started(_: Json) -> None:
            fresh = waiting.renewed()
            start_task(fresh.send("Debugger.disable"))  # a tracer may have left it on
            self._adopt(fresh, event | {"waitingForDebugger": True})

        self._stops.update(realm.target_id for realm in self._living() if realm.session is session)
        waiting = session.renewed()
        waiting.on("Inspector.targetReloadedAfterCrash", started)


async def _resume_after(realm: Realm, session: Session) -> None:
    if realm.starting:
        await asyncio.wait([realm.starting])
    await session.ask(RESUME)

"""What to do about a leak, in words that fit this version of ort-web and the library above it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from ortmem.analysis.causes import releases
from ortmem.analysis.verdict.evidence import Evidence
from ortmem.schema import ort_features
from ortmem.schema.causes import Retained, is_own
from ortmem.schema.inventory import AppSession
from ortmem.schema.libraries import LIBRARIES, Library
from ortmem.schema.meter import FAILED_CALLS, GPU_BUFFERS, GPU_PIPELINES, SESSIONS, WASM_LIVE, WASM_STACK
from ortmem.schema.meters import METERS
from ortmem.schema.refs import ORT_WEB
from ortmem.schema.trial import Trial

PAD_INPUTS = "Pad the inputs to a few fixed lengths."
_ON_THE_GPU = (GPU_BUFFERS, "gpu_textures", "webgl_textures", "webgl_buffers")
_FREED_BY_DROPPING = ("audio_buffers", "shared_buffers", "held_blobs", "canvases")
"""These have no method that frees them, so the remedy is to stop holding them."""
_MOST_PLACES = 3
_IN_A_WORKER = "in a worker that you terminate and start again now and then"


@dataclass(frozen=True)
class Remedies:
    version: str | None
    """The version of ort-web, if it is known."""
    sessions: list[AppSession]

    @classmethod
    def for_trial(cls, trial: Trial, evidence: Evidence) -> Self:
        inventory = evidence.observed.inventory
        return cls(releases.version_of(trial, evidence.observed), inventory.sessions if inventory else [])

    def for_meter(self, meter: str) -> str | None:
        """The general remedy, for a leak of which only the meter is known."""
        if meter == "timers":
            return "Call clearInterval() or clearTimeout()."
        if meter == SESSIONS and (words := self._other_than_release(self.sessions)):
            return words
        pile = METERS[meter].pile_up
        return pile.remedy if pile else METERS[meter].remedy

    @property
    def for_failed_calls(self) -> str:
        if ort_features.lacks(self.version, ort_features.JSPI_BUNDLE):
            return f"Avoid the failure, or move to the jspi bundle of ort-web {ort_features.JSPI_BUNDLE} or later."
        return "Avoid the failure, or use the jspi bundle."

    def for_things(self, lead: Retained, beside: Sequence[Retained] = ()) -> str:
        """The remedy for things that were traced to a line. `beside` has all the traced parts of the same leak."""
        package = lead.package
        if lead.meter == FAILED_CALLS:
            return f"ort-web does not free the memory of a call that fails. {self.for_failed_calls}"
        if lead.meter == SESSIONS:
            return self._for_sessions(lead)
        if lead.meter == WASM_LIVE:
            return _for_wasm_blocks(lead, beside)
        if lead.meter == WASM_STACK:
            return (
                "This call does not restore the wasm module's stack, which happens when a call ends with an exception "
                "or with exit(). Make a new instance of the module now and then, and report the leak to the authors "
                f"of {package or 'the module'}."
            )
        if lead.meter in _ON_THE_GPU and package:
            return (
                f"Free what this call returns, often with dispose(). If you already do, {package} is keeping the "
                "memory in a pool: use inputs of a few fixed sizes, or look for a setting that limits the pool."
            )
        if lead.meter == GPU_BUFFERS:
            return f"Call destroy() on each {lead.what}."
        if lead.meter == GPU_PIPELINES and package:
            return f"{package} keeps a pipeline for each shape that it has run. {PAD_INPUTS}"
        if lead.selector and not lead.held_by:
            return f"Remove old elements from {lead.selector}, or limit how many are shown."
        if package and not is_the_applications(lead):
            return f"Look for a call that frees what {package} makes here, or try a newer release of that package."
        return self._for_kept_things(lead)

    def _for_kept_things(self, lead: Retained) -> str:
        """For things that the application itself keeps."""
        holder, remedy = _holder_of(lead), None if lead.selector else self.for_meter(lead.meter)
        if holder and (not remedy or lead.meter in _FREED_BY_DROPPING):
            return f"{holder} keeps each {lead.what}. Remove old entries from it, or limit how many it keeps."
        if remedy:
            return remedy.replace(" on each", f" on each {lead.what}")
        return f"Remove the reference to each {lead.what} when you are done with it, or limit how many are kept."

    def hiding_package(self, lead: Retained) -> str | None:
        """The package that makes these sessions and runs them in one call, so that the application never gets them."""
        sessions = self._made_at(lead) if lead.meter == SESSIONS and lead.package not in (None, ORT_WEB) else []
        is_hidden = all(each.line and each.run_at == [each.line.place] for each in sessions)
        return lead.package if sessions and is_hidden and not lead.held_at else None

    def _for_sessions(self, lead: Retained) -> str:
        if package := self.hiding_package(lead):
            on = f", on ort-web {self.version}" if self.version else ""
            return (
                f"{package} makes a session in each call and never releases it, and the application never gets it. "
                f"Make that call {_IN_A_WORKER}. For a bug report to the package: each such call leaves an "
                f"InferenceSession that it has created and run{on}."
            )
        sessions = self._made_at(lead) or self.sessions
        if lead.package not in (None, ORT_WEB) and not library_of(sessions):
            return (
                f"Make this call once and reuse its result, or free the result as {lead.package} says: often with "
                f"dispose() or destroy(). If the package has no such method, use it {_IN_A_WORKER}."
            )
        return self._other_than_release(sessions) or "Call release() on each session, or create one and reuse it."

    def _other_than_release(self, sessions: list[AppSession]) -> str | None:
        if library := library_of(sessions):
            return library.dispose
        if ort_features.lacks(self.version, ort_features.RELEASE):
            return (
                "Create one session and reuse it, or call session.handler.dispose() on each. This version has no "
                f"release(), which came with {ort_features.RELEASE}."
            )
        return None

    def _made_at(self, lead: Retained) -> list[AppSession]:
        return [
            each for each in self.sessions if each.line and is_own(lead) and each.line.place == lead.made_at[0].place
        ]


def library_of(sessions: list[AppSession]) -> Library | None:
    """The library that made all of these sessions, if a single one did."""
    names = {each.library for each in sessions}
    return LIBRARIES.get(names.pop() or "") if len(names) == 1 else None


def is_the_applications(kept: Retained) -> bool:
    """Whether the application is to blame. What a library makes during a call may be for that library to free."""
    return bool(kept.held_at or kept.kept_at or kept.selector) or (is_own(kept) and (kept.is_exact or not kept.package))


def _holder_of(kept: Retained) -> str | None:
    """The application's collection that keeps these things, in words that can begin a sentence."""
    if kept.state:
        return f"The state `{kept.state}`"
    # A path begins with a root, such as `window`, and has `[]` for an entry of an array, a Map or a Set.
    names = [name for name in kept.held_by[1:] if name != "[]"]
    is_in_a_collection = kept.held_by[-1:] == ["[]"]
    if not (names and is_in_a_collection and names[-1].isidentifier() and (kept.held_at or kept.kept_at)):
        return None
    is_an_array = kept.kept_at and f"{names[-1]}.push(" in (kept.kept_at.code or "")
    return f"The list `{names[-1]}`" if is_an_array else f"`{names[-1]}`"


def _for_wasm_blocks(lead: Retained, beside: Sequence[Retained]) -> str:
    """A large block often belongs to a small object that another line has made, as OpenCV's pixels belong to a Mat."""
    remedy = (
        "If this call returns or fills an object that has to be freed, free it as the library's documentation says: "
        "often with free(), delete() or close(). Also free the objects that you get from that object."
    )
    here = lead.made_at[0].place if lead.made_at else None
    smaller = (each for each in beside if is_own(each) and each.size < lead.size)
    if places := sorted({each.made_at[0].place for each in smaller} - {here}):
        return f"{remedy} The object may come from {' or '.join(places[:_MOST_PLACES])}, which leaks smaller blocks."
    return f"{remedy} If there is nothing to free, the leak is in the library."

"""What to do about a leak, in words that fit this version of ort-web and the library above it."""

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
_IN_A_WORKER = "in a worker that you end and start again now and then"


@dataclass(frozen=True)
class Remedies:
    version: str | None
    """Of ort-web."""
    sessions: list[AppSession]

    @classmethod
    def for_trial(cls, trial: Trial, evidence: Evidence) -> Self:
        inventory = evidence.observed.inventory
        return cls(releases.version_of(trial, evidence.observed), inventory.sessions if inventory else [])

    def for_meter(self, meter: str) -> str | None:
        """Where nothing is known of a leak but its meter."""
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

    def for_things(self, lead: Retained) -> str:
        """For what was traced to its line."""
        package = lead.package
        if lead.meter == FAILED_CALLS:
            return f"ort-web does not free what a failed call held. {self.for_failed_calls}"
        if lead.meter == SESSIONS:
            return self._for_sessions(lead)
        if lead.meter == WASM_LIVE:
            return (
                "If that call makes something that has to be freed, do as its library says: often with free(), "
                "delete() or close(). Free each object that a later call takes from it, too. Otherwise the leak is in "
                "the library."
            )
        if lead.meter == WASM_STACK:
            return (
                "That call does not give the module's stack back, as when it ends by an exception or by exit(). Make "
                f"a new instance of the module now and then, and report it to {package or 'its makers'}."
            )
        if lead.meter in _ON_THE_GPU and package:
            return (
                f"End what that call returns, often with dispose(). If you do, {package} keeps a pool of them: give "
                "it inputs of a few fixed sizes, or look for its setting that limits the pool."
            )
        if lead.meter == GPU_BUFFERS:
            return "Call destroy() on each."
        if lead.meter == GPU_PIPELINES and package:
            return f"{package} keeps a pipeline for each shape that it has run. {PAD_INPUTS}"
        if lead.selector:
            return "Limit how many it keeps." if lead.held_by else "Remove the old ones, or limit how many are shown."
        if package and not is_the_applications(lead):
            return f"Look for a call that ends what {package} makes here, or try a newer release of it."
        return self.for_meter(lead.meter) or "Remove it from there when done with it, or limit how many are kept."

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
                f"Make one and reuse it, or end it as {lead.package} says: often with dispose() or destroy(). If it "
                f"has no such call, use it {_IN_A_WORKER}."
            )
        return self._other_than_release(sessions) or "Call release() on it, or keep one and reuse it."

    def _other_than_release(self, sessions: list[AppSession]) -> str | None:
        if library := library_of(sessions):
            return library.dispose
        if ort_features.lacks(self.version, ort_features.RELEASE):
            return (
                "Keep one and reuse it, or call session.handler.dispose() when done with it: this version has no "
                f"release(), which came with {ort_features.RELEASE}."
            )
        return None

    def _made_at(self, lead: Retained) -> list[AppSession]:
        return [
            each for each in self.sessions if each.line and is_own(lead) and each.line.place == lead.made_at[0].place
        ]


def library_of(sessions: list[AppSession]) -> Library | None:
    """The one that made all of these."""
    names = {each.library for each in sessions}
    return LIBRARIES.get(names.pop() or "") if len(names) == 1 else None


def is_the_applications(kept: Retained) -> bool:
    """What a library makes while the application calls it may be that library's to free."""
    return bool(kept.held_at or kept.kept_at or kept.selector) or (is_own(kept) and (kept.is_exact or not kept.package))

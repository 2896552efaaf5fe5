"""With --from: takes the application's own steps with the best variant, to see what its tab gains."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Self
from urllib.parse import unquote, urlsplit

from ortmem.analysis.compare.symptoms import ran_through
from ortmem.analysis.tab.savings import unread_outputs
from ortmem.inputs.application import app_trial
from ortmem.inputs.options import Actions
from ortmem.inputs.settings import Settings
from ortmem.jobs.batch import Batch
from ortmem.jobs.recorded import recorded_session
from ortmem.schema.app_trial import AppTrial, Substitute
from ortmem.schema.inventory import AppSession
from ortmem.schema.meter import RENDERER_RSS
from ortmem.schema.model_trials import ModelTrial
from ortmem.schema.record import Record
from ortmem.schema.trial import Expectation
from ortmem.util.background import in_thread
from ortmem.util.errors import InputError
from ortmem.verbs.advise import AdviseRequest, remedies
from ortmem.verbs.advise.ranking import Advice, Proof, Tab

_WHAT = "the application with the best variant"
_WARMUP = 1
"""The first step loads the model."""
_STEPS = 3
"""Enough for the tab to reach its size. These steps are not judged for leaks."""


@dataclass(frozen=True)
class Application:
    record: Record
    session: AppSession
    trial: AppTrial
    """As it was recorded, or with the step that the request gives."""
    has_new_step: bool

    @classmethod
    def from_request(cls, request: AdviseRequest) -> Self | None:
        has_new_step = bool(request.given() & {each.name for each in fields(Actions)})
        if not request.recorded.from_results:
            if has_new_step:
                raise InputError("A step is for the application of --from. Add that, or drop the flags of the step.")
            return None
        record, session = recorded_session(request)
        trial = record.trial
        assert isinstance(trial, AppTrial)
        if has_new_step and trial.app.entry_path:
            actions = replace(request.actions, base=request.actions.base or trial.app.base)
            trial = app_trial(trial.app.entry_path, Settings(timeout=trial.timeout), actions)
        return cls(record, session, trial, has_new_step)

    @property
    def unread(self) -> list[str]:
        return [each.name for each in unread_outputs(self.session)]

    async def with_proof(self, advice: Advice, base: ModelTrial, batch: Batch) -> Advice:
        def unmeasured(why: str) -> Advice:
            return advice.replace(unmeasured=advice.unmeasured | {_WHAT: why})

        best = advice.named(advice.best or advice.baseline)
        applied = [name for name in best.remedies if not remedies.REMEDIES[name].needs_other_code]
        applied += ["external-data"] if "external-blob" in best.remedies and not base.model.external_data else []
        if why := self._obstacle() or (not applied and "That takes a change to the application's code."):
            return unmeasured(why)
        variant = await in_thread(remedies.applied, base, applied)
        plain = self._shortened()
        changed = plain.replace(app=plain.app.replace(substitute=self._substitute(base, variant)))
        before, after = await batch.measure_aside([plain, changed])
        for record, which in ((before, "As it is"), (after, "With the variant")):
            if not ran_through(record) or record.result.verdict == "error" or not record.result.breakdown:
                return unmeasured(f"{which}, it ended as {record.result.verdict}. {record.result.error or ''}".strip())
        if not any(each.model_bytes == variant.model.file.size and each.runs for each in after.result.sessions):
            return unmeasured("The page did not run the file that was served in its model's place.")
        return advice.replace(in_the_application=Proof(remedies=applied, before=_tab(before), after=_tab(after)))

    def _obstacle(self) -> str | None:
        app, host = self.trial.app, urlsplit(self.session.url or "").netloc
        if not app.entry_path or host != self.record.observed.facts.get("folder_host"):
            return "ortmem can serve another file only for a model in the application's own folder."
        if app.is_extension:
            return "ortmem cannot serve another file to an extension."
        if missing := [path for path in app.paths if not Path(path).is_file()]:
            return f"{missing[0]} is no longer there."
        if not self.has_new_step and (app.gestures or app.microphone or app.camera or app.browser_args):
            return "Results keep no text, file or browser flag of a step. Give the step's flags to advise as well."
        return None

    def _shortened(self) -> AppTrial:
        """A tab has its size after a few steps. One that is only watched needs all its time to load."""
        steps = {} if self.trial.steps_by_the_clock else {"warmup": _WARMUP, "steps": _STEPS}
        return self.trial.replace(**steps, explains=False, expect=Expectation(), budgets={}, snapshots=None)

    def _substitute(self, base: ModelTrial, variant: ModelTrial) -> Substitute:
        model = variant.model
        return Substitute(
            path=unquote(urlsplit(self.session.url or "").path),
            file=model.file,
            external_data={} if model.external_data == base.model.external_data else model.external_data,
            options={name: value for name, value in variant.options.items() if base.options.get(name) != value},
        )


def _tab(record: Record) -> Tab:
    assert record.result.breakdown
    return Tab(at_rest=record.result.breakdown.total, peak=record.result.peak[RENDERER_RSS])

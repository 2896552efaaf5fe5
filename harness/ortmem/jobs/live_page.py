"""A trial as a page with buttons. `ortmem serve` serves it, and `--export` copies it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ortmem.analysis.steps import schedule
from ortmem.inputs.builds import quirks
from ortmem.inputs.builds.fetch import Build, fetch
from ortmem.inputs.models.load import is_path
from ortmem.measure.server.site import Site, publish, workload_folder
from ortmem.schema.data import FORMAT
from ortmem.schema.meters import METERS, meter_names
from ortmem.schema.model_trials import ModelTrial
from ortmem.schema.titles import title
from ortmem.schema.trial import MAX_STEPS
from ortmem.util import templates
from ortmem.util.errors import InputError
from ortmem.views.charts import chart_lines
from ortmem.views.folder import what_a_step_is

_SHOWN = meter_names(lambda meter: meter.on_live_page)


class LivePage:
    def __init__(self, trial: ModelTrial, root: str, exported: Sequence[str] = (), number: int = 1) -> None:
        """Fetches the build, so it blocks. `root` is the address of the files.

        `exported` names the pages of an export, which link to each other. This is the one with that `number`.
        """
        if trial.host != "browser":
            raise InputError("The native provider runs in Python, so it has no page. Use `ortmem run`.")
        if trial.reload:
            raise InputError("A page that is opened by hand cannot reload itself between steps. Drop --reload.")
        self.build = runnable(trial)
        self.site = Site(root)
        self.site.add_shipped("runner", "ui", "live")
        self.site.texts["ortmem/plotly.min.js"] = templates.plotly_script()
        self.site.add_probe()
        trial = trial.replace(instrument=None)
        self._config = publish(trial, self.build, self.site)
        self._trial = _without_paths(trial)
        self._export = {"exported": exported, "number": number}

    def render(self, *, description: str = "", **form: Any) -> str:
        """The HTML. With the `menus` and what is `chosen` in them, it is a page of `ortmem serve`."""
        trial, build = self._trial, self.build
        local = [name for name in build.files if build.folder and name.endswith(".wasm")]
        live = {
            "format": FORMAT,
            "config": self._config,
            "folder": self.site.address(workload_folder(trial)),
            "isServed": bool(form),
            "isGuessed": any(feed.guessed_shape or feed.guessed_value for feed in trial.model.feeds),
            "growing": {
                name: {"title": METERS[name].title, "counts": METERS[name].counts, "floor": METERS[name].leak_floor}
                for name in meter_names(lambda meter: meter.can_leak and not meter.needs_collection, "browser")
            },
            "lines": chart_lines(name for name in _SHOWN if METERS[name].line),
            "trial": trial.model_dump(mode="json"),
            "build": {"source": build.source, "integrity": build.integrity},
            "limits": {name: limit for name in local if (limit := build.declared_maximum(name))},
        }
        return templates.render(
            "live/page.html",
            name=title(trial),
            description=description,
            what_a_step_is=what_a_step_is(trial),
            trial=trial,
            root=self.site.root,
            live=live,
            meters={name: METERS[name] for name in _SHOWN},
            steps=min(MAX_STEPS, trial.warmup + (trial.steps or 2 * schedule.FIRST_LOOK)),
            most_steps=MAX_STEPS,
            **self._export,
            **form,
        )


def runnable(trial: ModelTrial) -> Build:
    if reason := trial.model.unsupported or quirks.unsupported(trial):
        raise InputError(reason)
    build = fetch(trial.build, trial.bundle)
    if reason := quirks.lacks_bundle(trial, build.files):
        raise InputError(reason)
    return build


def _without_paths(trial: ModelTrial) -> ModelTrial:
    """The page goes to other people, who have no business with this machine's folders."""
    name = trial.model.name
    model = trial.model.replace(name=Path(name).name if is_path(name) else name)
    return trial.replace(model=model).relocated(lambda _: "", trial.build.path and "local")

"""The functions that `import ortmem` offers."""

import inspect
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ortmem import store, urls
from ortmem.advice import measure as advising
from ortmem.advice import remedies
from ortmem.analysis.outputs import DEFAULT_TOLERANCE
from ortmem.background import run_blocking
from ortmem.batch import Place, parse_shard, sweep
from ortmem.browser.find import chosen
from ortmem.builds.catalog import Catalog
from ortmem.builds.cdn import default_base
from ortmem.files import user_path
from ortmem.plan import Plan
from ortmem.profiling import measure as profiling
from ortmem.progress import Progress
from ortmem.results import Results, writing
from ortmem.settings import Settings
from ortmem.trial import Trial


def run(
    model: str | Path | None = None,
    *,
    scenario: str | Path | Sequence[str | Path] = "cycle",
    ort: str | Path | Sequence[str | Path] = "latest",
    provider: str | Sequence[str] = (),
    bundle: str | Sequence[str] = (),
    dev: bool = False,
    cdn: bool | str = False,
    steps: int | None = None,
    warmup: int | None = None,
    threads: int | None = None,
    proxy: bool | None = None,
    reload: bool | None = None,
    seed: int | None = None,
    dims: Mapping[str, int] | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    inputs: Mapping[str, Any] | None = None,
    feedback: Mapping[str, str] | None = None,
    options: Mapping[str, Any] | None = None,
    params: Mapping[str, Any] | None = None,
    budgets: Mapping[str, int | str] | None = None,
    max_memory: int | str | None = None,
    timeout: float | None = None,
    browser: str | Path | None = None,
    jobs: int = 1,
    shard: str | None = None,
    scheduler: str | None = None,
    out: str | Path | None = None,
    resume: bool = False,
) -> Results:
    """Measure scenarios on builds, as `ortmem run` does, and store the results in `out`.

    The arguments are the command's flags. Bad input raises `InputError`; a missing browser or network
    raises `UnavailableError`; whatever goes wrong inside a trial is its verdict. It prints nothing, and
    may be called where an event loop is running.
    """
    call = _call(run, locals())
    given = {name: value for name, value in locals().items() if name in Settings.model_fields and value is not None}
    place, part = Place(chosen(browser), jobs, scheduler), parse_shard(shard)
    plan = Plan(model, _listed(scenario), _listed(provider), _listed(bundle), Settings.parse(given))
    trials = _trials(plan, Catalog(default_base() if cdn is True else cdn or None), ort, dev=dev)
    with writing(out, resume=resume, command=call) as stored:
        run_blocking(sweep(trials, part, place, stored, Progress()))
    return Results(stored.contents)


def profile(
    model: str | Path | None = None,
    *,
    scenario: str | Path | Sequence[str | Path] = "cycle",
    ort: str | Path | Sequence[str | Path] = "latest",
    provider: str | Sequence[str] = (),
    bundle: str | Sequence[str] = (),
    dev: bool = False,
    browser: str | Path | None = None,
    out: str | Path | None = None,
    **settings: Any,
) -> Results:
    """Find who allocates, as `ortmem profile` does. `settings` are those of `run`, from `steps` to `timeout`.

    The stacks are in `Results.stacks`.
    """
    call = _call(profile, locals() | settings)
    place = Place(chosen(browser))
    plan = Plan(model, _listed(scenario), _listed(provider), _listed(bundle), Settings.parse(settings), counted=True)
    trials = _trials(plan, Catalog(), ort, dev=dev)
    profiling.check(trials)
    with writing(out, command=call) as stored:
        run_blocking(profiling.profile_all(plan, trials, place, stored, Progress()))
    return Results(stored.contents)


def advise(
    model: str | Path,
    *,
    ort: str | Path = "latest",
    provider: str = "wasm",
    bundle: str | None = None,
    tried: str | Sequence[str] = (),
    tolerance: float = DEFAULT_TOLERANCE,
    browser: str | Path | None = None,
    out: str | Path | None = None,
    **settings: Any,
) -> Results:
    """Try the ways to use less memory, as `ortmem advise` does. `tried` is `--try`; `settings` are those of `run`.

    The ranking is in `Results.to_dict()`, and the best variant's files are in `advice/` of `Results.folder`.
    """
    call = _call(advise, locals() | settings)
    place = Place(chosen(browser))
    plan = Plan(model, [advising.scenario()], [provider], _listed(bundle), Settings.parse(settings))
    base = advising.baseline(_trials(plan, Catalog(), ort, dev=False), tolerance)
    names = remedies.chosen(_listed(tried), base)
    with writing(out, command=call) as stored:
        run_blocking(advising.advise(base, names, tolerance, place, stored, Progress()))
    return Results(stored.contents)


def load(folder: str | Path) -> Results:
    """Open the results that a run stored."""
    return Results(store.read(user_path(folder)))


def _call(function: Callable[..., Results], arguments: Mapping[str, Any]) -> str:
    """The Python that repeats a call, wherever its results go."""
    defaults = {name: repr(each.default) for name, each in inspect.signature(function).parameters.items()}

    def plain(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [plain(each) for each in value]
        if isinstance(value, str | Path):
            return urls.redact_argument(str(value))
        return {key: plain(each) for key, each in value.items()} if isinstance(value, Mapping) else value

    given = [
        f"{name}={plain(value)!r}"
        for name, value in arguments.items()
        if name not in ("out", "resume", "settings") and repr(value) != defaults.get(name)
    ]
    return f"ortmem.{function.__name__}({', '.join(given)})"


def _trials(plan: Plan, catalog: Catalog, ort: Any, *, dev: bool) -> list[Trial]:
    trials = plan.resolved(catalog, _listed(ort), dev=dev)
    for warning in catalog.warnings:
        warnings.warn(warning, stacklevel=3)
    return trials


def _listed(value: Any) -> list[Any]:
    return [value] if isinstance(value, str | Path) else list(value or ())

"""Night after night, over made-up records. tests/browser/test_nightly.py has the real thing."""

import itertools
from contextlib import ExitStack
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from ortmem import InputError
from ortmem.inputs.builds.catalog import Catalog
from ortmem.inputs.builds.versions import Index
from ortmem.jobs.batch import Batch, on_versions
from ortmem.jobs.session import writing
from ortmem.measure.progress import Progress
from ortmem.render import junit, markdown
from ortmem.schema.record import Ending, Observed
from ortmem.schema.refs import BuildRef
from ortmem.storage.store import read
from ortmem.util.background import run_blocking
from ortmem.verbs.nightly import config, view
from ortmem.verbs.nightly.history import History
from ortmem.verbs.nightly.night import summarise_night
from ortmem.verbs.nightly.workflow import run_checks
from support import STORED

DEV = "1.22.0-dev.20250306-ccf8fdd9ea"


@pytest.fixture
def tonight(tmp_path, make_trial, make_record, make_observed):
    """Runs a night on versions that leak so many bytes a step; None is a download that fails."""
    numbers = itertools.count()

    def run(published, *, conditions="chromium 1", last=None, commit=True, levels=None, **fields):
        class Executor:
            async def measure(self, trials, _, done):
                for trial in trials:
                    rate = published[trial.build.version]
                    observed = Observed(ending=Ending(cause="error", text="npm pack failed <&\x1b"))
                    if rate is not None:
                        level = (levels or {}).get(trial.build.version, 4_000_000)
                        observed = make_observed(meters={"wasm_live": lambda step, r=rate, at=level: at + r * step})
                    done(trial, make_record(observed=observed, **dict(trial)))

        catalog = SimpleNamespace(published=lambda name: BuildRef(version=name, kind="published"))
        trial = make_trial(**fields)
        check = config.Watched(trial, "all", lambda: Index(list(published)), on_versions(trial, catalog))
        watched = config.Config(last, False, tmp_path / "history", {"cycle": check})
        with (
            writing(tmp_path / str(next(numbers)), "run", None) as store,
            History.open(watched.history, conditions) as kept,
        ):
            checks = run_blocking(run_checks(watched, Batch(Executor(), store, Progress(), ExitStack(), kept), kept))
            if commit:
                kept.commit({check.name: check.state for check in checks})
        run.checks = checks
        return summarise_night(checks, conditions, len(store.records))

    return run


def as_markdown(night):
    return markdown.render(view.show(night, []))


def regressions(result, *, new):
    return [event.after for event in (result.regressions if new else result.known)]


def test_a_regression_fails_once_and_is_known_after(tonight):
    published = {"1.13.0": 0, "1.14.0": 480, "1.21.0": 0}
    first = tonight(published)
    assert (first.exit_status(), regressions(first, new=False), first.measured) == (0, ["1.14.0"], 3)
    published |= {DEV: 480, "1.22.0": 480}
    second = tonight(published)
    assert (second.exit_status(), regressions(second, new=True), second.measured) == (1, ["1.22.0"], 2)
    assert f"Bisected to 1.21.0 (clean) and {DEV} (leaks 480 B" in as_markdown(second)
    third = tonight(published)
    assert (third.exit_status(), regressions(third, new=False), third.measured) == (0, ["1.14.0", "1.22.0"], 0)


def test_a_first_night_shows_every_change_that_it_bisected_and_what_to_do(tonight):
    levels = {"1.21.0": 5 * 2**20, "1.21.1": 4 * 2**20}
    night = tonight({"1.20.0": 0, "1.20.1": 480, "1.21.0": 0, "1.21.1": 0}, levels=levels)
    shown = [*night.known, *night.known_fixes, *night.known_levels]
    assert sorted(shown, key=repr) == sorted(tonight.checks[0].state.events, key=repr)
    text = as_markdown(night)
    assert ("from 3.83 MiB to 5.00 MiB" in text, "from 5.00 MiB to 4.00 MiB" in text) == (True, True)
    assert "per step on 1.20.1 (1.20.0: clean)" in text
    assert "which was 480 B per step on 1.20.1" in text
    assert "Next: if you use onnxruntime-web 1.20.1, upgrade to 1.21.0" in text


def test_a_night_killed_before_it_reported_is_reported_by_the_next(tonight):
    tonight({"1.21.0": 0})
    tonight({"1.21.0": 0, "1.22.0": 480}, commit=False)
    result = tonight({"1.21.0": 0, "1.22.0": 480})
    assert (regressions(result, new=True), result.measured) == (["1.22.0"], 0)


@pytest.mark.parametrize("change", [{"conditions": "chromium 2"}, {"threads": 1, "seed": 5}])
def test_a_changed_browser_or_scenario_is_not_blamed_on_a_new_version(tonight, change):
    tonight({"1.20.0": 0, "1.21.0": 0})
    result = tonight({"1.20.0": 480, "1.21.0": 480, "1.22.0": 480}, **change)
    assert (result.exit_status(), tonight.checks[0].state.events, result.measured) == (0, [], 3)
    assert "1.21.0 went from clean to leak. That is not ort-web's doing." in as_markdown(result)


def test_a_regression_on_the_night_that_the_browser_changes_still_fails(tonight):
    tonight({"1.21.0": 0})
    assert tonight({"1.21.0": 0, "1.22.0": 480}, conditions="chromium 2").exit_status() == 1


def test_a_failed_download_is_tried_again_and_hides_nothing(tonight):
    tonight({"1.21.0": 0})
    failed = tonight({"1.21.0": 0, "1.22.0": None})
    assert (failed.exit_status(), "## Not measured" in as_markdown(failed)) == (0, True)
    assert ElementTree.fromstring(junit.render("night", view.test_cases(tonight.checks))).get("skipped") == "1"
    assert regressions(tonight({"1.21.0": 0, "1.22.0": 480}), new=True) == ["1.22.0"]


def test_a_night_with_nothing_measured_is_not_green(tonight):
    assert tonight({"1.21.0": None}).exit_status() == 125


def test_more_new_versions_than_the_window_holds(tonight):
    published = {"1.13.0": 0, "1.14.0": 480, "1.15.0": 0}
    tonight(published)
    result = tonight(published | {"1.16.0": 0, "1.17.0": 480, "1.18.0": 480, "1.19.0": 480}, last=2)
    (event,) = result.regressions
    assert (event.bisection.bad, regressions(result, new=False)) == ("1.17.0", ["1.14.0"])


def test_watching_older_versions_finds_nothing_new(tonight):
    tonight({"1.21.0": 0})
    assert tonight({"1.13.0": 0, "1.14.0": 480, "1.21.0": 0}).exit_status() == 0


def test_a_history_of_format_1_opens():
    check = History(STORED / "history-1", "any").state.checks["runs"]
    assert (check.events[0].kind, check.events[0].after, check.seen) == ("regression", "1.17.0", ["1.16.3", "1.17.0"])
    history = History(STORED / "history-1", check.conditions)
    assert [history.get(record.trial).result.verdict for record in read(STORED / "format-1").records] == [
        "clean",
        "leak",
    ]


def test_the_shipped_file_loads():
    assert "second-session (webgpu)" in config.load(STORED.parents[1] / "reports" / "nightly.toml", Catalog()).checks


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "check: It is missing"),
        ("[[check]]\nsenario = 'cycle'", 'check 1: Unknown key "senario"'),
        ("[[check]]\n[[check]]\nmax_memory = 'big'", 'check 2, max_memory: "big" is not a size'),
        ("[[check]]\nscenario = 'cylce'", 'Did you mean "cycle"'),
        ("[[check]]\n[[check]]\nsteps = 5", "Two checks"),
        ("ort = '1.22.0'\n[[check]]", "none to compare"),
    ],
)
def test_bad_files(tmp_path, content, words):
    (tmp_path / "n.toml").write_text(content)
    with pytest.raises(InputError, match=rf"n\.toml(:\d)?: .*{words}"):
        config.load(tmp_path / "n.toml", Catalog())

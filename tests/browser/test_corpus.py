"""ortmem on the real packages of bench/corpus. One row runs by default, and the others are slow."""

import functools
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from bench.corpus.exam import Outcome, examine
from bench.corpus.packages import FORMS, Truth, packages, truth_of
from bench.corpus.table import Score

PACKAGES = packages()
QUICK = {("quickjs", "leaking")}
ROWS = [
    pytest.param(name, form, marks=() if (name, form) in QUICK else pytest.mark.slow)
    for name in PACKAGES
    for form in FORMS
]
SHORTFALLS = {
    ("core-js", "leaking"): "The line is where the function begins, since core-js replaces Map.",
    ("pglite", "leaking"): "The line is where the function begins.",
    ("esbuild", "tidy"): "Go's heap cannot be read, so the verdict is inconclusive.",
    ("esbuild", "leaking"): "The line is named, but not always for the largest cause.",
    ("assemblyscript", "tidy"): "Its heap cannot be read, so the verdict is inconclusive.",
    ("assemblyscript", "leaking"): "Its heap cannot be read, so no line is named.",
}
"""The rows in which ortmem is known to miss its aim, as docs/corpus.md lists them."""


@pytest.fixture(scope="session")
def outcome_of(tmp_path_factory):
    @functools.cache
    def run(name, form):
        package, folder = PACKAGES[name], tmp_path_factory.mktemp("corpus") / name
        # In a thread, since another test may have left Playwright's event loop running in this one.
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(examine, package, form, folder, package.steps).result()

    return run


@pytest.mark.parametrize(("name", "form"), ROWS)
def test_a_page_does_the_same_with_the_probe_as_without_it(outcome_of, name, form):
    outcome = outcome_of(name, form)
    assert not outcome.is_broken, outcome.result.get("findings", outcome.verdict)


@pytest.mark.parametrize(("name", "form"), ROWS)
def test_the_verdict_and_the_line_are_the_true_ones(request, outcome_of, name, form):
    outcome = outcome_of(name, form)
    assert outcome.verdict in (outcome.truth.verdict, "inconclusive" if form == "tidy" else "leak")
    if reason := SHORTFALLS.get((name, form)):
        request.applymarker(pytest.mark.xfail(reason=reason, raises=AssertionError))
    assert outcome.verdict == outcome.truth.verdict, outcome.result.get("findings")
    if outcome.verdict == "leak":
        assert outcome.line == "right", outcome.result["findings"]


@pytest.mark.parametrize("package", PACKAGES.values(), ids=PACKAGES)
def test_a_package_is_pinned_and_has_its_truths_and_a_line_to_blame(package):
    assert all(re.fullmatch(r"\d+\.\d+\.\d+", version) for version in package.install.values())
    tidy, leaking = (truth_of(package, form) for form in FORMS)
    assert (tidy.verdict, leaking.verdict) == ("clean", "leak")
    assert leaking.bytes_per_step > 0
    assert package.lines_to_blame


@pytest.mark.parametrize(
    ("rows", "passes"),
    [
        ([("clean", "clean", True), ("leak", "leak", True), *[("clean", "inconclusive", True)] * 2], True),
        ([("clean", "inconclusive", True)] * 3, False),
        ([("leak", "clean", True)], False),
        ([("clean", "leak", True)], False),
        ([("clean", "error", True)], False),
        ([("clean", "clean", False)], False),
    ],
)
def test_the_score_allows_two_inconclusive_rows_and_no_other_miss(rows, passes):
    outcomes = [
        Outcome(PACKAGES["zone"], "tidy", Truth(truth, ""), {"verdict": verdict}, has_same_answers)
        for truth, verdict, has_same_answers in rows
    ]
    assert Score.of(outcomes).passes == passes

"""`report.html`, opened in a browser."""

import re
import shutil

import pytest
from onnx import TensorProto
from playwright.sync_api import expect

import ortmem
import recordings
from ortmem.analysis.compare.bisection import Bisection, Stop
from ortmem.analysis.compare.changes import build_grid
from ortmem.analysis.verdict.judge import make_record
from ortmem.jobs.session import writing
from ortmem.render.blocks import Headline
from ortmem.schema.app_trial import AppTrial
from ortmem.schema.record import RULES, Observed, Sample
from ortmem.storage import store
from ortmem.verbs.dispatch import view_of
from ortmem.verbs.nightly.history import Event
from ortmem.verbs.nightly.night import NightSummary
from support import HOSTILE, STORED, identity_model


@pytest.fixture
def show(page, complaints):
    """Opens a folder's report, which may not complain, ask for anything, or be wider than a phone."""
    asked = []
    page.on("request", lambda request: request.url.startswith(("data:", "blob:")) or asked.append(request.url))
    page.set_viewport_size({"width": 375, "height": 700})

    def open_report(folder):
        page.goto((folder / "report.html").as_uri())
        return page

    yield open_report
    assert (complaints, asked) == ([], [page.url.partition("#")[0]])
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


@pytest.fixture
def records():
    return store.read(STORED / "format-1").records


@pytest.mark.replayed
def test_a_profile_with_hostile_names(show, tmp_path):
    model = identity_model(tmp_path / "m.onnx", [(HOSTILE, TensorProto.FLOAT, [4])])
    mark = f"</script>{HOSTILE}<a href='x'>"
    (tmp_path / "w.mjs").write_text(
        "export async function step(ctx) { const session = await ctx.createSession();\n"
        f'await ctx.mark("{mark}"); await ctx.run(session); await ctx.release(session); }}'
    )
    given = {"scenario": tmp_path / "w.mjs", "ort": "1.20.1", "steps": 4, "warmup": 2}
    results = ortmem.profile(model, **given, out=tmp_path / "out")
    page = show(results.folder)
    expect(page.get_by_role("heading", level=1)).to_contain_text("w on 1.20.1 leaks ")
    expect(page.get_by_role("listitem")).to_have_count(len(results.to_dict()["results"][0]["findings"]))
    expect(page.get_by_role("listitem").first).to_have_text(results.to_dict()["results"][0]["findings"][0])
    page.get_by_text("Environment", exact=True).click()
    expect(page.get_by_role("rowheader", name=f"inputs: {HOSTILE}")).to_be_visible()
    expect(page.locator(".legend").first).to_contain_text(mark)
    assert page.locator("img, svg a").count() == 0
    titles = page.locator("figcaption").all_inner_texts()
    assert titles[0] == "The leak: live wasm memory gained since warm-up"
    assert titles[1:] == [
        "WebAssembly",
        "JavaScript",
        "Processes, with peaks dotted",
        "The heap of ort-web in page: 16.0 MiB",
    ]
    expect(page.locator("pre")).to_contain_text(f"ortmem.profile(model='{model}', scenario=")

    (record,) = store.read(results.folder).records
    (heap,) = record.observed.detail("heap_map")
    assert sum(heap["used"]) == record.result.final["wasm_live"]

    flame = page.get_by_role("group", name="Flame graph: Leaked wasm blocks")
    frame = flame.get_by_role("button", name="wasm-function").last
    narrow = frame.bounding_box()["width"]
    frame.press("Enter")
    assert flame.locator(":focus").bounding_box()["width"] == flame.bounding_box()["width"] > narrow
    page.keyboard.press("Escape")
    expect(flame.locator(":focus .label")).to_have_text("all")
    page.keyboard.press("ArrowDown")
    assert flame.locator(":focus").inner_text() == flame.get_by_role("button").nth(1).inner_text()


def test_a_flame_graph_is_one_tab_stop_and_a_tap_shows_a_frames_whole_name_and_size(command, show, tmp_path):
    folder = shutil.copytree(STORED / "first-release" / "profile", tmp_path / "profile")
    command("report", folder)
    page = show(folder)
    flame = page.get_by_role("group", name="Flame graph: Allocations")
    is_cut = "each => each.scrollWidth > each.clientWidth || each.scrollHeight > each.clientHeight + 1"
    half_shown = """frames => frames.filter(frame => {
        const [outer, size] = [frame, frame.firstChild].map(each => each.getBoundingClientRect());
        return size.top < outer.bottom - 1 && size.right > outer.right + 1 }).length"""
    assert flame.get_by_role("button").evaluate_all(half_shown) == 0

    flame.get_by_role("button", name="ExecutionFrame::AllocateAsPerAllocationPlan").first.click()
    chosen = flame.locator(":focus")
    assert re.fullmatch(r"\d+ allocations?, [\d.]+%", chosen.locator(".amount").inner_text())
    assert (chosen.evaluate(is_cut), chosen.locator(".label").evaluate(is_cut)) == (False, False)
    page.keyboard.press("ArrowUp")
    expect(chosen).not_to_contain_text("AllocateAsPerAllocationPlan (")
    for leave, come_back in (("Tab", "Shift+Tab"), ("Shift+Tab", "Tab")):
        page.keyboard.press(leave)
        expect(chosen).to_have_count(0)
        page.keyboard.press(come_back)
        expect(chosen).to_have_attribute("aria-current", "true")


def test_the_first_format_renders_with_its_heat_map(command, show, tmp_path):
    folder = shutil.copytree(STORED / "format-1", tmp_path / "old")
    opener = tmp_path / "opener"
    opener.write_text(f'#!/bin/sh\necho noise; echo "$1" > "{tmp_path}/opened"\n')
    opener.chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BROWSER", str(opener))
        done = command("report", folder, "--open", "--markdown")
    assert (tmp_path / "opened").read_text().strip() == (folder / "report.html").as_uri()
    assert "noise" not in done.stdout
    assert "| phase | wasm size |" in done.stdout
    page = show(folder)
    expect(page.locator(".grid td")).to_have_count(2)
    expect(page.locator(".grid td", has_text="▲")).to_have_attribute("data-tone", "bad")


def test_a_bisect_shows_its_path_and_opens_a_trial_by_keyboard(command, show, records, tmp_path):
    good, bad = sorted(records, key=lambda record: record.result.verdict)
    older, newer = (record.trial.build.version for record in (good, bad))
    path = [
        Stop(version=older, side="good", figure="clean", trials=[good.id]),
        Stop(version=newer, side="bad", figure="leaks", trials=[bad.id]),
        Stop(version="1.9.0", side=None, figure="error", trials=["other"], reason=HOSTILE),
    ]
    found = Bisection(outcome="found", symptom="a leak", good=older, bad=newer, path=path, compare="javascript:0")
    with writing(tmp_path, "bisect", "ortmem bisect", view_of) as stored:
        for record in (good, bad, good.model_copy(update={"id": "other"})):
            stored.add(record)
        stored.conclude(found.model_dump())
    page = show(tmp_path)
    expect(page.get_by_role("heading", level=1)).to_have_text(f"Bisect: a leak came with {newer}")
    expect(page.get_by_role("table").first.get_by_role("rowheader")).to_have_text(["1.9.0", older, newer])
    expect(page.get_by_role("table").first).to_contain_text(HOSTILE)
    expect(page.get_by_role("link", name="Compare")).to_have_count(0)
    expect(page.locator("#trial-other figure")).to_have_count(0)
    page.get_by_role("link", name="1.9.0").press("Enter")
    expect(page.locator("#trial-other figure").first).to_be_visible()
    assert f"# Bisect: a leak came with {newer}" in command("report", tmp_path, "--markdown").stdout


def test_a_quiet_night_shows_its_history(command, show, records, tmp_path):
    event = Event(check=HOSTILE, kind="regression", before="1.13.1", after="1.14.0", text="leaks", found="2026-01-02")
    history = build_grid([records], [HOSTILE])
    night = NightSummary(measured=0, regressions=[], known=[event], other_changes=[], notes=[], history=history)
    with writing(tmp_path, "nightly", None, view_of) as stored:
        stored.conclude(night.model_dump())
    page = show(tmp_path)
    expect(page.get_by_role("heading", level=1)).to_have_text("No new regression")
    expect(page.get_by_role("listitem")).to_contain_text("Known since 2026-01-02")
    expect(page.get_by_role("columnheader")).to_have_text(["Version", HOSTILE])
    assert (tmp_path / "report.html").stat().st_size < 100_000
    assert command("report", tmp_path, "--markdown").stdout.startswith("# No new regression")


@pytest.mark.slow
def test_100_000_samples_keep_their_spike_and_the_limit(show, records, tmp_path):
    def sample(step):
        live = 2**32 - 2**20 if step == 61_803 else 2**20 * (1 + step % 7)
        return Sample(step=step, phase="step", time=step, values={"page": {"wasm_size": 2**32, "wasm_live": live}})

    observed = Observed(samples=[sample(step) for step in range(100_000)], steps_done=100_000)
    clean = next(record for record in records if record.result.verdict == "clean")
    result = clean.result.model_copy(update={"peak": {"wasm_size": 2**32}, "wasm_max": 2**32})
    with writing(tmp_path, "run", None) as stored:
        stored.add(clean.model_copy(update={"observed": observed, "result": result}))
    page = show(tmp_path)
    live = page.evaluate("document.querySelector('.js-plotly-plot').data[1].y")
    assert (len(live) < 3000, max(live)) == (True, 4 - 1 / 1024)
    expect(page.locator("figure")).to_contain_text("limit 4.00 GiB")


def test_a_cause_is_a_card_and_no_table_is_wider_than_a_phone(show, tmp_path):
    path = recordings.FOLDER / "libraries" / "a_pipeline_is_disposed_as_its_library_does_it-3.json.gz"
    stored = next(iter(recordings.read(path).values()))
    record = make_record(AppTrial.model_validate(stored["trial"]), Observed.model_validate(stored["observed"]), {})
    with writing(tmp_path, "app", None, view_of) as folder:
        folder.add(record)
    page = show(tmp_path)
    expect(page.locator(".finding").first).to_be_in_viewport()
    expect(page.locator(".finding pre").first).to_contain_text("await pipeline(")
    expect(page.locator(".legend").first).to_contain_text("S1: model.onnx is created")
    assert (
        page.locator(".scroll").evaluate_all("all => all.filter(each => each.scrollWidth > each.clientWidth).length")
        == 0
    )


def test_a_comparison_of_300_trials_draws_only_the_charts_near_the_screen(command, show, records, tmp_path):
    for side, record in zip(("base", "head"), sorted(records, key=lambda each: each.result.verdict), strict=True):
        with writing(tmp_path / side, "run", None, lambda _: [Headline(side)]) as stored:  # noqa: B023
            for number in range(300):
                trial = records[0].trial.replace(scenario=f"s{number}")
                stored.add(record.replace(id=trial.id, trial=trial, order=number, rules=RULES))
    assert command("compare", "base", "head", "--out", "out").returncode == 1
    page = show(tmp_path / "out")
    assert page.locator("[data-chart]").count() >= 300 > 20 > page.locator("figure").count()
    page.get_by_text("the head beside the base").last.click()
    chart = page.locator("[data-chart]:not(details:not([open]) *)").last
    chart.evaluate("chart => chart.scrollIntoView()")
    expect(chart.locator("figure")).to_be_visible()

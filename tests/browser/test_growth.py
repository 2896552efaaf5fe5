"""Growth that totals of bytes would miss or misjudge, and how many steps each verdict takes."""

import json
import shutil

import psutil
import pytest
from pytest import approx

import ortmem
from applications import large_bundle, line_of, write_site
from ortmem.util.units import KIB, MIB
from support import PAGES, codes, figures, serving, slow

SOURCE = PAGES / "growth" / "growth.mjs"


@pytest.fixture(scope="module")
def url():
    with serving(PAGES / "growth") as address:
        yield address


@pytest.fixture
def measured(tmp_path):
    def run(target, **flags):
        return ortmem.app(target, out=tmp_path / "out", **flags).to_dict()["results"][0]

    return run


def first_line(result):
    return result["causes"][0]["kept_at"]["line"]


def test_a_small_leak_is_found_and_sized_in_a_short_run(measured, url):
    result = measured(url, click="#small", steps=12)
    assert (result["leaks"], first_line(result)) == ({"js_heap": approx(2076, rel=0.01)}, line_of(SOURCE, "small:"))


@pytest.mark.replayed
def test_three_gains_at_random_steps_are_a_leak(measured, url):
    result = measured(url, click="#seldom", explain=False)
    assert (result["leaks"], result["steps"]) == ({"array_buffers": approx(3 * MIB / 256, rel=0.4)}, 256)


@pytest.mark.replayed
def test_results_that_come_and_go_hide_no_leak_of_a_few_bytes(measured, url):
    result = measured(url, click="#results-and-leak", steps=40)
    assert (result["leaks"], first_line(result)) == ({"js_heap": approx(20, abs=8)}, line_of(SOURCE, "found:"))


@pytest.mark.replayed
def test_and_are_no_leak_themselves(measured, url):
    assert measured(url, click="#results")["verdict"] == "clean"


@pytest.mark.replayed
def test_the_time_limit_does_not_erase_a_leak(measured, url):
    result = measured(url, click="#slow", time_limit=80)
    assert (result["leaks"], first_line(result)) == ({"array_buffers": 64 * KIB}, line_of(SOURCE, "slow:"))


@pytest.mark.replayed
def test_slow_steps_that_show_nothing_are_clean_after_two_minutes(measured, url):
    result = measured(url, click="#slow-tidy")
    assert (result["verdict"], 16 <= result["steps"] <= 24) == ("clean", True)
    assert figures(result, "horizon")["steps"] == result["steps"]


@pytest.mark.replayed
def test_a_buffer_that_is_emptied_is_not_blamed_for_the_leak_beside_it(measured, url):
    result = measured(f"{url}?recorder=32", duration=30)
    assert [each["id"] for each in result["causes"] if each["group"] is not None] == ["growth.mjs#clips"]


def test_nor_is_one_that_only_fills_while_the_leak_is_traced(measured, url):
    result = measured(url, click="#queue-and-leak", steps=20)
    assert [each["id"] for each in result["causes"] if each["group"] is not None] == ["growth.mjs#kept"]


@pytest.mark.parametrize(("loop", "verdict"), [("chain", "leak"), ("loop", "clean")])
@pytest.mark.replayed
def test_a_chain_of_promises_in_a_frame_loop(measured, url, loop, verdict):
    result = measured(f"{url}?{loop}", duration=6)
    assert (result["verdict"], set(result["leaks"])) == (verdict, {"js_heap"} if verdict == "leak" else set())


def test_a_list_and_object_urls_are_both_told_in_six_steps(measured, url):
    result = measured(url, click="#both", steps=6)
    assert result["leaks"] == {"blobs": 64 * KIB, "object_urls": 1, "dom_nodes": 2}  # a row and its marker
    assert codes(result).count("cause") == 2


@pytest.mark.replayed
def test_of_200_leaks_the_largest_are_named_and_the_rest_is_sized(measured, url):
    result = measured(url, click="#many", steps=12)
    named = [each["bytes_per_step"] for each in result["causes"] if each["group"] is not None]
    unnamed = sum(result["leaks"].values()) - sum(named)
    assert {each["id"] for each in result["causes"] if each["group"] is not None} == {"growth.mjs#shelves"}
    assert result["leaks"]["array_buffers"] == sum(1024 + 16 * index for index in range(200))
    assert figures(result, "unnamed")["size"] == approx(unnamed, rel=0.01)


def test_the_line_goes_to_standard_error_while_the_run_goes_on(command, url):
    done = command("app", url, "--click", "#large", "--time-limit", 10, "--json", "--out", "out")
    early = done.stderr.partition("provisional, after ")[2]
    assert (int(early.split()[0]) <= 16, f"growth.mjs:{line_of(SOURCE, 'large:')}" in early) == (True, True)
    (result,) = json.loads(done.stdout)["results"]
    assert (result["leaks"], first_line(result)) == ({"array_buffers": MIB}, line_of(SOURCE, "large:"))


def test_a_provisional_line_is_withdrawn_when_the_growth_stops(command, tmp_path):
    script = """const kept = [];
        go.onclick = () => kept.push(new Uint8Array(2 ** 16)) > 20 && kept.shift();
        go.hidden = false;"""
    done = command(
        "app", write_site(tmp_path / "site", script), "--click", "#go", "--steps", 66, "--meter", "array_buffers"
    )
    assert (done.returncode, "was no leak" in done.stderr.partition("provisional, after")[2]) == (0, True)


def test_a_snapshot_is_not_charged_to_the_page(measured, url):
    result = measured(f"{url}?rows=200000", click="#tidy", steps=3, warmup=1, max_memory="260 MiB")
    assert (result["verdict"], result["peak"]["renderer_rss"] < 200 * MIB) == ("clean", True)


@pytest.mark.parametrize(
    ("step", "verdicts"),
    [slow("rows.length", ["clean"]), ("kept.push(new Array(512).fill(1))", ["leak", "inconclusive"])],
    ids=["tidy", "leaking"],
)
def test_a_page_whose_snapshot_would_not_fit_is_measured_without_one(measured, tmp_path, monkeypatch, step, verdicts):
    """V8 takes 500 MiB for a snapshot of this array, in a heap of 4 MiB."""
    monkeypatch.setattr("ortmem.measure.processes.MAX_SNAPSHOT_MEMORY", 200 * MIB)
    script = "const rows = Array.from({ length: 100000 }, () => ({})), kept = [];"
    script += f"go.onclick = () => [rows, {step}]; go.hidden = false;"
    result = measured(write_site(tmp_path / "site", script), click="#go", steps=None if "clean" in verdicts else 16)
    assert (result["verdict"] in verdicts, "no-snapshots" in codes(result)) == (True, True), result["findings"]
    assert result["peak"]["renderer_rss"] < 250 * MIB


def with_peak_of_python(out, *arguments):
    """The result of `ortmem app`, and the most memory that its own process had."""
    process, most = psutil.Popen([shutil.which("ortmem"), "app", *arguments, "--out", out]), 0
    while process.poll() is None:
        most = max(most, process.memory_info().rss)
        psutil.wait_procs([process], timeout=0.02)
    return ortmem.load(out).to_dict()["results"][0], most


@pytest.mark.slow
def test_two_million_objects_take_python_under_700_mib(url, tmp_path):
    flags = ("--click", "#tidy", "--max-memory", "500MiB")
    result, most = with_peak_of_python(tmp_path / "out", f"{url}?rows=2000000", *flags)
    assert (result["verdict"], most < 700 * MIB) == ("clean", True)


@pytest.mark.slow
def test_so_does_the_line_in_a_bundle_of_21_mb(tmp_path):
    result, most = with_peak_of_python(tmp_path / "out", large_bundle(), "--click", "#go", "--steps", "12")
    assert (first_line(result), most < 700 * MIB) == (line_of(PAGES / "large_bundle" / "main.js", "push"), True)

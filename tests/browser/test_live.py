"""`ortmem serve` and `--export`, clicked through as a person would."""

import json
import re
import urllib.error
import urllib.request
from urllib.parse import parse_qsl, urlencode, urlsplit

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from playwright.sync_api import expect
from pytest import approx

import ortmem
from ortmem.inputs.models import generated
from support import COMMAND, HOSTILE, PAGES, ROOT, cli, identity_model, real_files, running, save_model, slow, static

MIB = 2**20
PATIENCE = 120_000


@pytest.fixture(scope="module")
def server():
    scenarios = ["--scenario", "cycle", "--scenario", PAGES / "workers.mjs"]
    with running(*COMMAND, "serve", "--port", 0, "--ort", "1.20.1", *scenarios) as url:
        yield url


def settle(page):
    expect(page.get_by_role("button", name="Create")).to_be_enabled(timeout=PATIENCE)


def visit(page, server, **choices):
    page.goto(f"{server}live?{urlencode(choices)}", timeout=PATIENCE)
    settle(page)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).press("Enter")
    settle(page)
    return page.eval_on_selector_all(
        "[data-meter]",
        "tiles => Object.fromEntries(tiles.map(({dataset: d}) => [d.meter, d.value ? Number(d.value) : null]))",
    )


def run_steps(page, count):
    page.get_by_label("Number of steps").fill(str(count))
    return press(page, "Run steps")


def save(page, path):
    with page.expect_download() as download:
        press(page, "Save result")
    download.value.save_as(path)
    return path


def assert_live_falls_and_size_stays(page):
    created, ran, released = (press(page, name) for name in ("Create", "Run", "Release"))
    assert (created["sessions"], released["sessions"]) == (1, 0)
    assert ran["wasm_live"] - released["wasm_live"] == approx(1.2 * MIB, rel=0.2)
    assert released["wasm_size"] == ran["wasm_size"] >= 16 * MIB
    assert released["gpu_buffers"] is None
    expect(page.locator("#chart")).to_contain_text("live bytes")
    return released


def test_from_the_index_to_a_saved_verdict(command, page, server, complaints, tmp_path):
    page.goto(server)
    expect(page.get_by_role("link", name="high-water")).to_be_visible()
    page.get_by_label("Bundle").select_option("wasm")
    assert (
        page.get_by_role("link", name="high-water").get_attribute("href").endswith("high-water&ort=1.20.1&bundle=wasm")
    )
    page.get_by_role("button", name="Open").click()
    settle(page)
    assert page.url == f"{server}live?scenario=cycle&ort=1.20.1&bundle=wasm"
    expect(page.get_by_role("button", name="Release")).to_be_disabled()
    assert_live_falls_and_size_stays(page)
    expect(page.locator("#round")).to_contain_text(re.compile(r"Release gave back 1\.\d\d MiB .* over several rounds"))
    run_steps(page, 20)
    expect(page.locator("#verdict")).to_have_text("leak")
    assert page.url.endswith("&steps=20")

    done = command("report", save(page, tmp_path / "run.json"), "--json", "--out", tmp_path / "out")
    (result,) = json.loads(done.stdout)["results"]
    assert (done.returncode, result["verdict"], result["steps"], result["wasm_max"]) == (1, "leak", 10, 2**32)
    assert result["leaks"] == {"wasm_live": approx(490, rel=0.1), "wasm_blocks": 6}
    assert "js_heap" in result["unmeasured"]
    assert (sum(count for _, count in result["survivors"]["sizes"]), result["survivors"]["strings"]) == (6, [])
    press(page, "Create")
    expect(page.locator("#judged")).to_contain_text("After 20 steps: leak")
    expect(page.locator("#round")).to_contain_text("1 session is still held")
    page.goto(ortmem.load(tmp_path / "out").report.as_uri())
    expect(page.get_by_role("heading", level=1)).to_contain_text("cycle on 1.20.1 (wasm bundle, by hand) leaks ")
    assert complaints == []


@pytest.mark.parametrize(
    ("choices", "workers"),
    [({"ort": "1.16.3", "proxy": "true"}, 1), ({"ort": "1.20.1", "proxy": "true", "threads": 2}, 2)],
)
def test_orts_own_workers_are_metered(page, server, choices, workers):
    visit(page, server, **choices)
    assert assert_live_falls_and_size_stays(page)["workers"] == workers


def test_a_workloads_nested_worker_is_metered(page, server):
    visit(page, server, scenario="workers", **{"param.how": "nested"})
    meters = run_steps(page, 14)
    assert (meters["workers"], meters["sessions"]) == (2, 14)
    expect(page.locator("#findings")).to_contain_text("in worker-2 (inner.mjs)")


def test_errors_come_in_words_and_stop_stops(page, server):
    visit(page, server, scenario="failed-run", ort="1.13.1")
    page.get_by_label("Number of steps").fill("1000000")
    page.get_by_role("button", name="Run steps").click()
    expect(page.get_by_role("status")).to_contain_text("Step ", timeout=PATIENCE)
    press(page, "Stop")
    run_steps(page, 15)
    expect(page.get_by_role("alert")).to_contain_text("as this scenario expects")
    expect(page.locator("#findings")).to_contain_text("of wasm memory per failed step")


def test_a_picked_model_and_a_browser_that_lacks_a_meter(page, server, complaints, tmp_path):
    page.add_init_script("delete Performance.prototype.memory")
    visit(page, server)
    expect(page.locator("[data-meter=performance_memory]")).to_contain_text("unavailable")
    picker = page.get_by_label("A .onnx or .ort file")
    picker.set_input_files(generated.path("stack-external"))
    expect(page.locator("#model-error")).to_contain_text("Pick it together with the model")
    expect(page.get_by_role("alert")).to_be_in_viewport()
    complaints.clear()

    with page.expect_navigation():
        picker.set_input_files(identity_model(tmp_path / f"{HOSTILE}é.onnx", [(HOSTILE, TensorProto.FLOAT, ["n"])]))
    expect(page.get_by_role("rowheader")).to_contain_text(HOSTILE)
    expect(page.locator("main")).to_contain_text(f"Model: {HOSTILE}é.onnx")
    page.get_by_label(f"Shape of {HOSTILE}").fill("1000000")
    with page.expect_navigation():
        page.get_by_role("button", name="Apply").click()
    settle(page)
    press(page, "Create")
    assert press(page, "Run")["wasm_size"] > 16 * MIB
    assert (page.locator("img").count(), complaints) == (0, [])


def test_no_choice_is_lost(page, server, tmp_path):
    def apply(control):
        with page.expect_navigation():
            control()
        settle(page)
        return dict(parse_qsl(urlsplit(page.url).query))

    visit(page, server)
    page.get_by_label("Shape of x").fill("2,five")
    page.get_by_role("button", name="Apply").click()
    expect(page.locator("#choices-error")).to_contain_text("five")
    page.get_by_label("Shape of x").fill("2,512")
    page.get_by_label("Number of steps").fill("77")
    page.get_by_label("Scenario").select_option("steady-state")
    chosen = apply(page.get_by_role("button", name="Apply").click)
    assert chosen == {"scenario": "steady-state", "ort": "1.20.1", "shape.x": "2,512", "steps": "77"}
    page.get_by_label("ort-web").select_option("1.21.0")
    model = identity_model(tmp_path / "m.onnx", [("a", TensorProto.FLOAT, [4])])
    chosen = apply(lambda: page.get_by_label("A .onnx or .ort file").set_input_files(model))
    assert (chosen["ort"], chosen["steps"], "model" in chosen) == ("1.21.0", "77", True)
    assert "model" not in apply(page.get_by_role("button", name="Go back to the scenario's model").click)
    page.go_back()
    page.go_back()
    expect(page.get_by_label("ort-web")).to_have_value("1.20.1")


@pytest.mark.parametrize(
    ("path", "headers", "status", "words"),
    [
        ("", {"Host": "rebound.example"}, 403, "Host"),
        ("live", {"Origin": "http://other.example"}, 403, "Origin"),
        ("live", {"Origin": "null"}, 403, "Origin"),
        ("live", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"}, 403, "Origin"),
        ("", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200, "Scenarios"),
        ("ortmem/..%2Ftemplates/base.html", {}, 404, ""),
        (f"live?scenario={PAGES / 'echo.mjs'}", {}, 400, "Unknown scenario"),
        (f"live?ort={ROOT}", {}, 400, "is not a version of ort-web"),
        ("live?ort=all", {}, 400, "is a range"),
        ("live?model=generated:stack", {}, 400, "Pick it again"),
        ("live?input.x=secret.npy", {}, 400, "cannot name a .npy file"),
        ("live?provider=%3Cb%3E", {}, 400, "&lt;b&gt;"),
        ("live?provider=webgpu&ort=1.13.1", {}, 400, "no working WebGPU"),
        ("live?bundle=jspi&ort=1.20.1", {}, 400, "with the Bundle menu"),
        ("live?threads=abc", {}, 400, "threads: Give a whole number, not"),
        ("live?threds=2", {}, 400, "Did you mean"),
    ],
)
def test_the_server_gives_only_what_it_was_given(server, path, headers, status, words):
    try:
        response = urllib.request.urlopen(urllib.request.Request(server + path, headers=headers))
    except urllib.error.HTTPError as refusal:
        response = refusal
    with response:
        assert (response.status, words in response.read().decode()) == (status, True)


def test_a_port_that_is_taken(command, server):
    done = command("serve", "--ort", "1.20.1", "--port", server.rstrip("/").rpartition(":")[2])
    assert (done.returncode, "Change --host or --port" in done.stderr) == (2, True)


def test_an_export_runs_from_a_plain_server(command, page, complaints, tmp_path):
    folder = tmp_path / "site" / "a report"
    model = generated.path("matmul")
    assert command("serve", model, "--ort", "1.20.1", "--ort", "1.21.0", "--export", folder).returncode == 0
    assert [path.name for path in (folder / "2" / "ort").glob("*.wasm")] == ["ort-wasm-simd-threaded.jsep.wasm"]
    assert str(model.parent) not in (folder / "2" / "index.html").read_text()
    with static(folder.parent) as url:
        page.goto(f"{url}a report/")
        # The list leads to the first version, and that page to the second.
        for version, leak in (("1.20.1", approx(500, abs=20)), ("1.21.0", 0)):
            page.get_by_role("link", name=version).click()
            settle(page)
            press(page, "Run steps")
            assert int(page.locator("#per-step").inner_text().removesuffix(" B a step")) == leak
            expect(page.locator("#growth")).to_contain_text("gained since warm-up")
            expect(page.locator("[aria-current=page]")).to_contain_text(version)
            expect(page.locator("#why-it-differs")).to_be_visible()
        done = command("report", save(page, tmp_path / "run.json"), "--out", tmp_path / "out")
    assert (done.returncode, complaints) == (0, [])
    assert "clean" in done.stdout
    assert "cannot read JavaScript memory" in done.stdout
    again = command("serve", "--ort", "1.31.1", "--export", folder)
    assert (again.returncode, "is not an empty folder" in again.stderr) == (2, True)


@pytest.mark.slow
def test_an_export_loads_ort_from_the_cdn_and_isolates_itself_for_threads(page, mirror, tmp_path):
    dist = mirror.host("1.20.1", real_files("1.20.1"))
    flags = ["--cdn", mirror.url, "--threads", 2, "--steps", 1, "--warmup", 0, "--out", tmp_path / "out"]
    cli("run", "--ort", "1.20.1", *flags, "--export", tmp_path / "site")
    assert (tmp_path / "out" / "report.html").is_file()
    assert not (tmp_path / "site" / "ort").exists()
    mirror.requests.clear()
    with static(tmp_path / "site") as url:
        page.goto(url)
        settle(page)
        assert assert_live_falls_and_size_stays(page)["workers"] == 1
    assert f"{dist}ort-wasm-simd-threaded.wasm" in mirror.requests


def test_saving_is_no_leak(page, server, tmp_path):
    visit(page, server, ort="1.31.1", bundle="wasm")
    run_steps(page, 14)
    for _ in range(3):
        save(page, tmp_path / "run.json")
        run_steps(page, 2)
    expect(page.locator("#verdict")).to_have_text("clean")
    saved = json.loads(save(page, tmp_path / "run.json").read_bytes())
    assert not any("blobs" in sample["values"]["page"] for sample in saved["samples"])


@pytest.mark.parametrize(
    ("version", "words"),
    [
        ("1.20.1", "has ended higher in each of the last 13 rounds"),
        slow("1.31.1", "ends no higher than after the round"),
    ],
)
def test_rounds_by_hand_say_whether_live_memory_rises(page, server, version, words):
    visit(page, server, ort=version, bundle="wasm")
    for _ in range(14):
        for name in ("Create", "Run", "Release"):
            press(page, name)
        expect(page.locator("#round")).not_to_contain_text("no leak")
    expect(page.locator("#round")).to_contain_text(words)


def test_back_keeps_the_choices_and_the_result_and_a_phone_keeps_the_buttons(page, server):
    page.set_viewport_size({"width": 375, "height": 667})
    page.goto(server)
    page.get_by_label("ort-web").select_option("1.21.0")
    page.get_by_role("link", name="steady-state").click()
    settle(page)
    run_steps(page, 14)
    for _ in range(2):  # the scenario holds a session of its own by now
        press(page, "Create")
        press(page, "Release")
    expect(page.locator("#round")).to_contain_text("than after the round before")
    expect(page.locator("#per-step")).to_have_text("0 B a step")
    page.locator("#chart").scroll_into_view_if_needed()
    for name in ("Run steps", "Create", "Release"):
        expect(page.get_by_role("button", name=name)).to_be_in_viewport(ratio=1)
    page.go_back()
    expect(page.get_by_label("ort-web")).to_have_value("1.21.0")
    page.go_forward()
    expect(page.locator("#judged")).to_contain_text("14 steps: clean")


@pytest.mark.slow
def test_a_click_that_uses_up_the_memory_is_explained_as_on_the_command_line(page, server):
    visit(page, server, scenario="ceiling", ort="1.10.0")
    for _ in range(40):
        press(page, "Create")
        if page.locator("#round-error").is_visible():
            break
    for _ in range(2):  # the second press only aborts
        expect(page.locator("#round-error")).to_contain_text(
            re.compile(r"memory ran out.*2\.00 GiB.*Start over", re.DOTALL)
        )
        press(page, "Create")


def test_a_failed_run_says_what_to_type_into_each_field(page, server, tmp_path):
    model = tmp_path / "m.onnx"
    size = numpy_helper.from_array(np.array([2, 577]), "size")
    state, reshaped = ("state", TensorProto.FLOAT, [2, "n"]), ("y", TensorProto.FLOAT, [2, 577])
    save_model(model, [helper.make_node("Reshape", ["state", "size"], ["y"])], [state], [reshaped], [size])
    visit(page, server)
    with page.expect_navigation():
        page.get_by_label("A .onnx or .ort file").set_input_files(model)
    settle(page)
    press(page, "Create")
    press(page, "Run")
    problem = page.locator("#round-error").inner_text()
    shape = re.search(r"(2,\d+) in the Shape field of state", problem)
    assert shape, problem
    page.get_by_label("Shape of state").fill(shape[1])
    with page.expect_navigation():
        page.get_by_role("button", name="Apply").click()
    assert "state=" not in problem


def test_counts_of_one_and_none_are_in_plain_words(page, tmp_path, command):
    assert (
        command(
            "serve", "--ort", "1.20.1", "--scenario", "never-released", "--warmup", 0, "--export", "site"
        ).returncode
        == 0
    )
    with static(tmp_path / "site") as url:
        page.goto(url)
        settle(page)
        expect(page.locator("#per-step-remark")).to_have_text("It needs four steps.")
        run_steps(page, 5)
        expect(page.locator("#per-step-remark")).to_contain_text("sessions by 1")

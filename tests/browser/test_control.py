"""Before a page is blamed for a failure, its steps are repeated without the probe."""

import shutil

import pytest

from applications import write_site
from support import codes, figures, found, said, static

FEW = ("--click", "#go", "--warmup", 1, "--steps", 3, "--meter", "array_buffers")
PROBED = '"ortmemProbe" in globalThis'


def in_the_third_step(work):
    return f"let step = 0; go.onclick = async () => {{ if (++step === 3) {{ {work} }} }}; go.hidden = false"


@pytest.mark.parametrize(
    ("script", "steps", "symptom"),
    [
        (in_the_third_step(f'await fetch("optional.onnx"); if ({PROBED}) throw Error("noticed")'), 3, "optional.onnx"),
        (f"go.onclick = () => {{}}; go.disabled = {PROBED}; go.hidden = false", 1, "was still disabled"),
    ],
    ids=["throws", "disabled"],
)
def test_a_page_that_only_the_probe_breaks_is_ortmems_fault(app, tmp_path, script, steps, symptom):
    done, result = app(write_site(tmp_path / "site", script), *FEW, "--timeout", 2)
    assert (done.returncode, result["verdict"], codes(result)) == (125, "unsupported", ["probe-fault", "ended"])
    assert (figures(result, "probe-fault"), symptom in said(result)) == ({"steps": steps}, True)


def test_an_error_that_comes_late_is_waited_for_and_is_the_pages(app, tmp_path):
    late = 'await new Promise((done) => setTimeout(done, 1400)); throw Error("its own")'
    done, result = app(write_site(tmp_path / "site", in_the_third_step(late)), *FEW)
    assert (done.returncode, result["verdict"], found(result, "excuse-it", fails_alone=True)) == (125, "error", True)


def test_a_failure_that_does_not_come_again_is_not_put_down_to_the_probe(app, tmp_path):
    site = write_site(tmp_path / "site", "self.fail = () => setTimeout(() => missing); go.hidden = false")
    (tmp_path / "action.py").write_text(f"""
from pathlib import Path

def step(page):
    has_failed = Path({str(tmp_path / "has-failed")!r})
    page.evaluate("0" if has_failed.exists() else "fail()")
    has_failed.touch()
""")
    with static(site) as url:
        _, result = app(url, "--action", tmp_path / "action.py", *FEW[2:])
    assert (result["verdict"], found(result, "excuse-it", is_rare=True)) == ("error", True)


def test_a_failure_that_comes_again_in_another_step_is_not_put_down_to_the_probe(app, tmp_path):
    site = write_site(tmp_path / "site", "self.fail = () => setTimeout(() => missing); go.hidden = false")
    (tmp_path / "action.py").write_text(f"""
from pathlib import Path

def step(page):
    runs, number = Path({str(tmp_path / "runs")!r}), page.evaluate("self.steps = (self.steps ?? 0) + 1")
    with runs.open("a") as file:
        file.write("x" if number == 1 else "")
    page.evaluate("fail()" if (len(runs.read_text()), number) in ((1, 5), (3, 1)) else "0")
""")
    with static(site) as url:
        _, result = app(url, "--action", tmp_path / "action.py", "--warmup", 1, "--steps", 4)
    assert (result["verdict"], "in another step of a second run" in said(result)) == ("error", True)


@pytest.mark.parametrize(("order", "verdict"), [("asks, runs", "clean"), ("runs, asks", "error")])
def test_a_missing_file_is_harmless_only_if_a_model_runs_afterwards(app, site, tmp_path, order, verdict):
    folder = write_site(
        tmp_path / "site",
        f"""import * as ort from "./ort/ort.wasm.min.mjs";
        const session = await ort.InferenceSession.create("model.onnx");
        const runs = () => session.run({{ [session.inputNames[0]]: new ort.Tensor(new Float32Array(512), [1, 512]) }});
        const asks = async () => (await new Promise((done) => setTimeout(done, 5)), fetch("m/tokenizer_config.json"));
        go.onclick = async () => {{ for (const each of [{order}]) await each(); }};
        go.hidden = false;""",
    )
    shutil.copytree(site / "ort", folder / "ort")
    shutil.copy(site / "model.onnx", folder)
    _, result = app(folder, *FEW)
    assert (result["verdict"], "tokenizer_config.json answered 404" in said(result)) == (verdict, True)

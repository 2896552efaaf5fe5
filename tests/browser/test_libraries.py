"""Remedies that name a library above ort-web. Each is applied as it is worded, on that library's own code."""

import pytest
from pytest import approx

import libraries
import ortmem
from applications import line_of, write_site
from ortmem.schema.libraries import LIBRARIES
from ortmem.util.units import GIB, MIB
from support import codes, figures, found, said, static

FEW = {"click": "#go", "warmup": 1, "steps": 4}


@pytest.fixture
def is_live(request):
    marker, option = request.node.get_closest_marker, request.config.getoption
    return bool(marker("slow")) or option("live") or option("record")


@pytest.fixture
def visit(is_live, tmp_path, request):
    """Builds a site, unless its trials are replayed. Gives a function that measures it with a query."""

    def serve(build, *additions):
        site = build(tmp_path / "site") if is_live else write_site(tmp_path / "site", "")
        for add in additions if is_live else ():
            add(site)
        server = static(site)
        url = server.__enter__()
        request.addfinalizer(lambda: server.__exit__(None, None, None))

        def measured(query="", **flags):
            out = tmp_path / f"out-{len(list(tmp_path.glob('out-*')))}"
            return ortmem.app(f"{url}?{query}", out=out, **FEW | flags).to_dict()["results"][0]

        return measured

    return serve


def transformers(version):
    return lambda folder: libraries.transformers(version, folder)


def tab(result):
    return result["breakdown"]["total"]


@pytest.mark.replayed
@pytest.mark.parametrize("version", [2, 3, 4])
def test_a_pipeline_is_disposed_as_its_library_does_it(visit, version):
    measured, library = visit(transformers(version)), f"transformers.js {version}"
    leaking = measured("model=encoder&each")
    assert {each["library"] for each in leaking["sessions"]} == {library}
    assert (LIBRARIES[library].dispose in said(leaking), "release()" in said(leaking)) == (True, False)
    # ort-web 1.14 loses a few bytes with each session, even one that is disposed.
    disposing = measured("model=encoder&each&dispose", explain=False)
    assert disposing["leaks"].get("wasm_live", 0) < leaking["leaks"]["wasm_live"] / 100
    assert "sessions" not in disposing["leaks"]


@pytest.mark.replayed
@pytest.mark.parametrize("version", [3, 4])
def test_external_data_and_a_smaller_type_give_what_they_promise(visit, version):
    measured = visit(transformers(version), libraries.add_minilm)
    queries = ("model=minilm", "model=split", "model=minilm&smaller")
    whole, split, smaller = (measured(query, explain=False) for query in queries)
    assert LIBRARIES[f"transformers.js {version}"].external_data in said(whole)
    assert figures(whole, "load-left-free")["bytes"] == approx(tab(whole) - tab(split), rel=0.2)
    assert smaller["peak"]["wasm_size"] < whole["peak"]["wasm_size"] / 2


@pytest.mark.replayed
def test_version_2_gets_no_advice_that_its_ort_web_cannot_take(visit):
    result = visit(transformers(2), libraries.add_minilm)("model=minilm", explain=False)
    assert (result["final"]["wasm_free"] > 100 * MIB, result["savings"]) == (True, [])
    assert "external data" not in said(result)


@pytest.mark.replayed
def test_version_2_fails_past_2_gib_and_a_quantised_model_fits(visit):
    measured = visit(transformers(2), libraries.enlarge_encoder)
    result, library = measured("model=encoder", max_memory="8GiB"), LIBRARIES["transformers.js 2"]
    assert result["verdict"] == "out-of-memory"
    assert found(result, "old-limit", limit=2 * GIB, upgrade=library.upgrade)
    assert found(result, "smaller-model", remedy=library.smaller_model)
    assert "external data" not in said(result)
    assert measured("model=encoder&smaller", explain=False)["verdict"] == "clean"


@pytest.mark.slow
def test_version_3_takes_that_model(visit):
    result = visit(transformers(3), libraries.enlarge_encoder)("model=encoder", max_memory="8GiB", explain=False)
    assert (result["verdict"], result["peak"]["wasm_size"] > 2 * GIB) == ("clean", True)


@pytest.mark.replayed
def test_whispers_encoder_has_outputs_that_version_2_drops(visit):
    result = visit(transformers(2), libraries.add_whisper)("model=whisper&smaller", steps=2, explain=False)
    assert found(result, "largest-run", model="encoder_model_quantized.onnx")
    (saving,) = (each for each in result["savings"] if each["code"] == "outputs-unread")
    assert saving["outputs"] == [f"encoder_attentions.{layer}" for layer in range(4)]
    assert saving["bytes"] == approx(206 * MIB, rel=0.02)


@pytest.mark.slow
def test_whispers_tab_falls_without_them(tmp_path):
    site = libraries.transformers(2, tmp_path / "site")
    libraries.add_whisper(site)
    page = site / "index.html"
    page.write_text(page.read_text() + '<script>history.replaceState(0, "", "?model=whisper&smaller")</script>')
    seen = ortmem.app(site, click="#go", warmup=1, steps=2, explain=False, out=tmp_path / "seen")
    (saving,) = (each for each in seen.to_dict()["results"][0]["savings"] if each["code"] == "outputs-unread")
    flags = {"from_results": seen.folder, "session": saving["session"], "tried": "outputs-unread", "steps": 1}
    proof = ortmem.advise(**flags, out=tmp_path / "advice").to_dict()["in_the_application"]
    assert proof["before"]["at_rest"] - proof["after"]["at_rest"] == approx(saving["bytes"], rel=0.2)


@pytest.mark.replayed
def test_a_session_that_a_package_never_hands_out_is_that_packages(visit):
    measured = visit(libraries.vits_web)
    result = measured(steps=3)
    cause = result["causes"][0]
    assert cause["owner"] == "@diffusionstudio/vits-web"
    assert cause["made_at"][0]["line"] == line_of(libraries.FOLDER / "vits-web.js", "await predict")
    assert ("in a worker" in cause["remedy"], "bug report" in cause["remedy"]) == (True, True)
    assert ("release() on" in said(result), "is the application's" in said(result)) == (False, False)
    assert not measured("worker", steps=3, explain=False)["leaks"]


@pytest.mark.replayed
def test_ffmpeg_dies_of_its_stack_unless_it_is_loaded_anew(visit):
    measured = visit(libraries.ffmpeg)
    result = measured(steps=200)
    assert (result["verdict"], result["leaks"].get("wasm_stack")) == ("crash", 224)
    assert figures(result, "death")["done"] == approx(146, abs=3)
    assert "stack-ran-out" in codes(result)
    assert "new instance of the module" in said(result)
    renewed = measured("renew", steps=200, explain=False)
    assert (renewed["steps"], "wasm_stack" in renewed["leaks"]) == (200, False)

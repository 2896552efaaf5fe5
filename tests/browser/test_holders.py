"""The holder that grows, its statement and its id; and accepting it."""

import shutil

import pytest
from pytest import approx

import ortmem
from applications import line_of, voice_site, write_tone
from bench.holders import PROJECT, built, faulty_line, named_line
from support import PAGES, codes, figures, found, npm_files, replayed, said, static

SOURCE, KEEPERS = PROJECT / "src", PAGES / "keepers"
HISTORY = "src/Search.jsx#Search.history"
TRANSFORMERS = ("@huggingface/transformers@3.4.2", "dist/transformers.min.js")


@pytest.fixture
def measured(tmp_path):
    def run(target, out="out", **flags):
        flags = ({} if "duration" in flags else {"click": "#go", "steps": 16}) | flags
        return ortmem.app(target, out=tmp_path / out, **flags).to_dict()["results"][0]

    return run


def page_of(name):
    return built(SOURCE) / f"{name}.html"


def keeper(name, tmp_path, *packages):
    for package in packages:
        shutil.copytree(npm_files(*package), tmp_path / "site", dirs_exist_ok=True)
    return shutil.copytree(KEEPERS, tmp_path / "site", dirs_exist_ok=True) / name


FAULTS = {
    "Search.jsx": {"id": HISTORY, "state": "history", "selector": "ul#history"},
    "Chat.vue": {"id": "src/Chat.vue#Chat.messages", "state": "messages", "selector": "ol#chat"},
    "Log.svelte": {"id": "src/Log.svelte#Log.lines", "component": "Log", "selector": "ul#log"},
    "closure.js": {"held_by": ["createIndex()", "entries", "[]", "vector"]},
    "Ticker.svelte": {"id": "src/Ticker.svelte#setInterval-timer-0006"},
    "Frames.jsx": {"id": "src/Frames.jsx#Frames.frames"},
    "Store.jsx": {"id": "src/Store.jsx#Store.subscription-5bec"},
    "Watcher.vue": {"id": "src/Watcher.vue#open.watcher-0fe1"},
    "table.js": {"id": "src/table.js#settings.byQuery"},
    "rows.js": {"id": "dom:body>table"},
    "small.js": {"id": "src/small.js#seen"},
}


@pytest.fixture
def four_faults(tmp_path):
    """Their names, and one page with them all."""
    names, site = list(FAULTS)[:4], shutil.copytree(built(SOURCE), tmp_path / "site")
    return names, shutil.copy(site / "index.html", site / f"{'+'.join(names)}.html")


def test_the_faults_of_react_vue_svelte_and_a_closure_in_one_page_are_one_cause_each(measured, four_faults):
    names, page = four_faults
    result = measured(page, click="#uneven")
    for name in names:
        first = next(each for each in result["causes"] if named_line(each) == faulty_line(SOURCE / name))
        assert {key: first[key] for key in FAULTS[name]} == FAULTS[name]
    counted = [each for each in result["causes"] if each["meter"] in ("dom_nodes", "listeners")]
    assert {(each["id"], each["meter"]): each["count_per_step"] for each in counted} == {
        (HISTORY, "dom_nodes"): 6,
        (FAULTS["Chat.vue"]["id"], "dom_nodes"): 2 * 3,
        (FAULTS["Chat.vue"]["id"], "listeners"): 2,
        (FAULTS["Log.svelte"]["id"], "dom_nodes"): 3 * 3,
    }
    assert (result["verdict"], codes(result).count("cause")) == ("leak", 4)


@pytest.mark.slow
def test_lists_that_grow_at_one_rate_are_tied_to_no_state(measured, four_faults):
    names, page = four_faults
    result = measured(page, click="#all")
    for name in names:
        first = next(each for each in result["causes"] if named_line(each) == faulty_line(SOURCE / name))
        assert {key: first[key] for key in [*FAULTS[name], "selector"]} == FAULTS[name] | {"selector": None}
    counted = [each for each in result["causes"] if each["meter"] in ("dom_nodes", "listeners")]
    assert {(each["id"], each["meter"]): each["count_per_step"] for each in counted} == {
        ("dom:ul#history", "dom_nodes"): 6,
        ("dom:ol#chat", "dom_nodes"): 3,
        ("dom:ol#chat", "listeners"): 1,
        ("dom:ul#log", "dom_nodes"): 3,
    }
    assert (result["verdict"], codes(result).count("cause")) == ("leak", 7)


@pytest.mark.slow
@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_one_cause_at_its_statement(measured, name):
    result = measured(page_of(name))
    first = result["causes"][0]
    assert (result["verdict"], named_line(first)) == ("leak", faulty_line(SOURCE / name))
    assert {key: first[key] for key in FAULTS[name]} == FAULTS[name]
    assert codes(result).count("cause") == 1


@pytest.mark.replayed
def test_a_shown_history_is_one_cause_and_a_listener_beside_it_is_a_regression(measured, tmp_path):
    site = shutil.copytree(built(SOURCE), tmp_path / "site") / "Search.jsx.html"
    base = measured(site, "base")
    assert {(cause["id"], cause["selector"], named_line(cause)) for cause in base["causes"]} == {
        (HISTORY, "ul#history", faulty_line(SOURCE / "Search.jsx"))
    }
    assert found(base, "cause", state="history", component="Search", size=approx(base["leaks"]["js_heap"]), nodes=6)
    assert f"--accept {HISTORY}" in said(base)
    (script,) = site.parent.glob("assets/Search-*.js")  # as if a commit had given the button the other handler
    script.write_text(script.read_text().replace("`go`", "`no`").replace("`watch`", "`go`   "))
    measured(site, "head")
    compared = ortmem.compare(tmp_path / "base", tmp_path / "head", out=tmp_path / "compared").to_dict()
    listener = f"src/Search.jsx:{line_of(SOURCE / 'Search.jsx', 'addEventListener')}"
    new, known = (
        {named_line(cause) for each in compared[key] for cause in each["causes"]} for key in ("changes", "known_leaks")
    )
    assert (new, known) == ({listener}, {faulty_line(SOURCE / "Search.jsx")})


@pytest.mark.replayed
def test_the_manuals_example(measured, documented):
    documented("growing/causes.md", measured(page_of("Search.jsx"))["findings"][0].replace(" // fault", ""))


@pytest.mark.replayed
def test_an_accepted_cause_is_clean_and_still_listed(measured):
    result = measured(page_of("Search.jsx"), accept=[HISTORY, "src/Gone.jsx#Gone.list"])
    assert (result["verdict"], result["leaks"]) == ("clean", {})
    assert {(cause["id"], cause["accepted"]) for cause in result["causes"]} == {(HISTORY, True)}
    assert found(result, "accepted", id=HISTORY)
    assert figures(result, "accepted-nothing")["id"] == "src/Gone.jsx#Gone.list"


def test_the_fixture_accepts_a_cause_that_a_check_names(page, memory, tmp_path, monkeypatch):
    (tmp_path / "ortmem.toml").write_text(
        '[[check]]\nname = "rows"\napp = "dist"\nsteps = 12\naccept = "dom:body>table"'
    )
    monkeypatch.chdir(tmp_path)
    with static(built(SOURCE)) as url:
        page.goto(f"{url}rows.js.html")
        with pytest.raises(AssertionError, match='accept="dom:body>table"'):
            memory.assert_no_leak(lambda: page.click("#go"), steps=4)
        assert memory.assert_no_leak(lambda: page.click("#go"), check="rows")["verdict"] == "clean"


def test_accepting_needs_tracing(measured):
    with pytest.raises(ortmem.InputError, match="--no-explain"):
        measured(KEEPERS / "worker.html", accept="worker.js#state.rows", explain=False)


@pytest.mark.replayed
def test_another_leak_on_the_same_meter_still_fails(measured):
    result = measured(page_of("Search.jsx"), click="#watch", accept=HISTORY)
    first = result["causes"][0]
    assert (result["verdict"], set(result["leaks"])) == ("leak", {"js_heap", "listeners"})
    assert first["kept_at"]["line"] == line_of(SOURCE / "Search.jsx", "addEventListener")
    assert "return a clean-up function from the effect" in first["remedy"]


def test_a_holder_below_the_floor_is_a_leak_with_its_rate_a_minute(measured):
    result = measured(KEEPERS / "frames.html", duration=3)
    (cause,) = result["causes"]
    assert (result["verdict"], cause["id"]) == ("leak", "frames.html#slots")
    assert cause["kept_at"]["line"] == line_of(KEEPERS / "frames.html", "slots.push")
    assert result["leaks"]["js_heap"] < 1024 < result["leaks_per_minute"]["js_heap"]
    assert found(result, "cause", unit="minute")


@pytest.mark.replayed
def test_without_tracing_the_floor_stays_and_is_stated(measured):
    result = measured(page_of("small.js"), explain=False)
    assert (result["verdict"], result["floor"] >= 1024) == ("clean", True)


def test_an_export_a_librarys_cache_a_workers_state_and_two_arrays_in_one_page(measured, tmp_path):
    page = keeper("several.html", tmp_path, TRANSFORMERS)
    causes = {cause["id"]: cause for cause in reversed(measured(page)["causes"])}
    statements = {
        "results.js#results": "results.push",
        "@huggingface/transformers#model.cache": "tokenizer.encode",
        "several.html#store.nested.deeply.history": "history.push",
        "several.html#kept": "kept.push",
    }
    assert {name: named_line(cause) for name, cause in causes.items()} == {
        "worker.js#state.rows": "worker.js:4",
        **{name: f"several.html:{line_of(page, code)}" for name, code in statements.items()},
    }
    _, cache, history, kept = map(causes.get, statements)
    assert (cache["owner"], cache["keeper_version"]) == ("@huggingface/transformers", "3.4.2")
    assert ("Replace `tokenizer`" in cache["remedy"], causes["worker.js#state.rows"]["source"]) == (True, "worker-1")
    assert history["held_by"] == ["module", "store", "nested", "deeply", "history", "[]"]
    assert (kept["what"], kept["made_at"][0]["function"]) == ("Uint8Array", "keepAmongGarbage")


@pytest.mark.slow
def test_small_state_that_is_replaced_in_a_worker(measured):
    (cause,) = measured(KEEPERS / "worker.html")["causes"]
    assert (cause["id"], cause["source"], named_line(cause)) == ("worker.js#state.rows", "worker-1", "worker.js:4")


@pytest.mark.slow
def test_a_holder_that_a_module_exports(measured):
    (cause,) = measured(KEEPERS / "exported.html", steps=4)["causes"]
    assert (cause["id"], named_line(cause)) == ("results.js#results", "exported.html:10")


@pytest.mark.slow
def test_a_librarys_cache_is_that_packages(measured, tmp_path):
    page = keeper("words.html", tmp_path, TRANSFORMERS)
    (cause,) = measured(page)["causes"]
    assert (cause["owner"], cause["keeper_version"]) == ("@huggingface/transformers", "3.4.2")
    assert cause["id"] == "@huggingface/transformers#model.cache"
    assert cause["kept_at"]["line"] == line_of(page, "tokenizer.encode")
    assert "Replace `tokenizer`" in cause["remedy"]


@pytest.mark.replayed
def test_what_a_callback_keeps_is_the_users(measured, tmp_path):
    with static(site := voice_site(tmp_path)) as url:
        result = measured(f"{url}?keep", microphone=write_tone(tmp_path / "tone.wav"), duration=4)
    first = result["causes"][0]
    assert (first["owner"], named_line(first)) == ("application", f"index.html:{line_of(site / 'index.html', 'slice')}")
    assert "package" not in figures(result, "cause")
    for frames in (each for each in result["causes"] if each["meter"] == "array_buffers" and each["count_per_step"]):
        assert frames["bytes_per_step"] / frames["count_per_step"] == pytest.approx(2048, rel=0.05)


@pytest.mark.parametrize("button", ["keep", replayed("dispose")])
def test_a_tensor_of_tensorflow_js(measured, tmp_path, button):
    backend = (
        "@tensorflow/tfjs-backend-wasm@4.22.0",
        "dist/tf-backend-wasm.min.js",
        "dist/tfjs-backend-wasm-simd.wasm",
    )
    page = keeper("tensors.html", tmp_path, ("@tensorflow/tfjs-core@4.22.0", "dist/tf-core.min.js"), backend)
    result = measured(page, click=f"#{button}")
    assert result["verdict"] == ("leak" if button == "keep" else "clean")
    if button == "keep":
        assert result["leaks"]["wasm_live"] == approx(128 * 128 * 4, rel=0.01)
        assert named_line(result["causes"][0]) == f"tensors.html:{line_of(page, 'tf.matMul')}"


def test_the_64_bit_heap_of_wllama_is_read(measured, tmp_path):
    page = keeper("llama.html", tmp_path, ("@wllama/wllama@3.13.0", "esm/index.min.js", "esm/wasm/wllama.wasm"))
    result = measured(page, steps=4, explain=False)
    assert "wasm_opaque" not in result["final"]
    assert 0 < result["final"]["wasm_live"] < result["final"]["wasm_size"]

import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ortmem import InputError
from ortmem.inputs import scenario
from ortmem.inputs.plan import Plan
from ortmem.inputs.settings import Settings
from ortmem.schema.refs import BuildRef
from ortmem.util.units import format_size, parse_size

TEXT = 'description = "é"\nworkload = "cycle"\nsteps = 7\n\n[budgets]\nwasm_size = "256 MiB"\n'


def load(tmp_path, content):
    (tmp_path / "s.toml").write_bytes(content.encode() if isinstance(content, str) else content)
    return scenario.load(tmp_path / "s.toml")


def trials(references=(), model=None, providers=(), versions=("1.31.1",), **settings):
    builds = [BuildRef(version=version, kind="published") for version in versions]
    return Plan(model, references, providers, [], Settings.parse(settings)).trials(builds)


@pytest.mark.parametrize("name", scenario.built_in())
def test_built_in_scenarios_plan(name):
    (trial,) = trials([name])
    assert (trial.scenario, bool(scenario.load(name).file.description)) == (name, True)


@pytest.mark.parametrize(
    "content",
    [
        codecs.BOM_UTF8 + TEXT.encode(),
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT.encode("utf-16"),
        TEXT.encode("utf-16-le"),
        codecs.BOM_UTF16_BE + TEXT.replace("\n", "\r\n").encode("utf-16-be"),
        TEXT.replace("steps", "Steps").replace("wasm_size", "WASM-size").replace("cycle", "Cycle"),
    ],
)
def test_a_file_as_editors_save_it(tmp_path, content):
    assert load(tmp_path, content).workload == load(tmp_path, TEXT).workload
    file = load(tmp_path, content).file
    assert (file.description, file.steps, file.budgets) == ("é", 7, {"wasm_size": 2**28})


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("stpes = 3", 'Unknown key "stpes". Did you mean "steps"'),
        ("steps = 0", "steps: .* at least 1"),
        ("steps = true", "steps: give a number"),
        ('provider = "webgl"', 'provider: Unknown provider "webgl"'),
        ('meters = ["renderer_rss"]', "meters 1: Unknown leak meter"),
        ('[budgets]\nwasm_size = "big"', 'budgets.wasm_size: "big" is not a size'),
        ('[expect]\nverdit = "leak"', 'expect: Unknown key "verdit"'),
        ("[options]\nenableCpuArena = false", 'Did you mean "enableCpuMemArena"'),
        ("steps = ", "not valid TOML"),
        ("steps = 1\nwarmup =\u00a02", "no-break space.* The line is: warmup"),
        ("model = \u201ca.onnx\u201d", "left double quotation mark"),
        ('model = "C:\\Users\\a.onnx"', "Windows path"),
        ("steps = " + "9" * 5000, "not valid TOML"),
        ('[options]\nenableMemPattern = "maybe"', "enableMemPattern must be true or false"),
        ('[options]\ngraphOptimizationLevel = "basik"', 'Did you mean "basic"'),
        ("steps = 1", '"workload" is missing'),
        ('workload = "gone.mjs"', "gone.mjs does not exist"),
        ('workload = "cycle"\nfiles = ["*.bin"]', "matches no file"),
        ('description = "é"'.encode("latin-1"), "Save it as UTF-8"),
    ],
)
def test_errors_name_the_file_and_the_key(tmp_path, content, words):
    with pytest.raises(InputError, match=rf"s\.toml.*{words}"):
        load(tmp_path, content)


def test_a_workload_in_utf_16_is_named_as_such(tmp_path):
    (tmp_path / "w.mjs").write_text("export function step() {}", encoding="utf-16")
    with pytest.raises(InputError, match=r"w\.mjs is saved as UTF-16"):
        scenario.load(tmp_path / "w.mjs")


def test_options_and_references_in_other_words():
    options = {"EnableCpuMemArena": "off", "enableMemPattern": "False", "graphOptimizationLevel": "BASIC"}
    (trial,) = trials(model="Generated:Relu", options=options)
    assert trial.options == {"enableCpuMemArena": False, "enableMemPattern": False, "graphOptimizationLevel": "basic"}
    assert trial.model.file == trials(model="generated:relu")[0].model.file


def test_a_model_that_no_memory_holds_is_refused_unread(tmp_path):
    with (tmp_path / "m.onnx").open("wb") as file:
        file.truncate(2**32 + 1)
    with pytest.raises(InputError, match=r"over 4 GiB.*external data"):
        trials(model=tmp_path / "m.onnx")


def test_a_workload_is_named_by_all_of_its_files(tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app" / "w.mjs").write_text("""import "../lib.js"; fetch('data.bin?v=1'); "absent.js";""")
    (tmp_path / "app" / "data.bin").write_text("")
    (tmp_path / "lib.js").write_text("1")
    (before,) = trials([tmp_path / "app" / "w.mjs"])
    assert (before.workload.entry, list(before.workload.files)) == (
        "app/w.mjs",
        ["app/data.bin", "app/w.mjs", "lib.js"],
    )
    (tmp_path / "lib.js").write_text("2")
    assert trials([tmp_path / "app" / "w.mjs"])[0].id != before.id


def test_trials_follow_the_arguments_and_come_once():
    found = trials(["steady-state", "cycle"], providers=["webgpu", "wasm"], versions=["1.22.0", "1.9.0", "1.22.0"])
    assert [(trial.scenario, trial.build.version, trial.bundle) for trial in found] == [
        (name, version, bundle)
        for name in ("steady-state", "cycle")
        for version in ("1.22.0", "1.9.0")
        for bundle in ("webgpu", "default")
    ]


def test_flags_lie_over_the_scenario():
    (trial,) = trials(["compile-spike"], budgets={"wasm_size": "1g"}, options={"session.disable_prepacking": 1})
    assert trial.budgets == {"renderer_rss": 2**31, "wasm_size": 2**30}
    assert trial.options == {"extra": {"session": {"disable_prepacking": 1}}}


def test_a_scenarios_dimensions_do_not_hold_for_another_model():
    assert trials(["dynamic-shapes"], "generated:matmul")[0].model.feeds[0].dims == [1, 512]


@pytest.mark.parametrize(
    ("text", "size"),
    [("256MB", 256_000_000), ("256 MiB", 2**28), ("1.5g", 3 * 2**29), ("4kb", 4000), (" 12 B", 12), (7, 7)],
)
def test_sizes(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize("text", ["", "-1", "1,5GB", "MiB", "1e9", True, "9" * 400])
def test_what_is_not_a_size(text):
    with pytest.raises(InputError):
        parse_size(text)


@given(st.integers(0, 2**40))
def test_a_printed_size_reads_back_closely(size):
    assert parse_size(format_size(size).replace(",", "")) == pytest.approx(size, rel=0.006)

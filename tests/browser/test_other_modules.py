"""Wasm modules that are not ort's: a heap that cannot be walked, and a stack that leaks."""

import shlex

import pytest

import ortmem
from applications import line_of, write_site
from support import codes, figures, said

FEW = ("--click", "#go", "--warmup", 2, "--steps", 4)
JUDGED = ("--click", "#go", "--steps", 12)
# (module (memory (export "m") 17))
ONE_MEMORY = bytes.fromhex("0061736d01000000 0503010011 070501016d0200")
# (module (memory (export "m") 17) (global (export "sp") (mut i32) (i32.const 65536))
#   (func (export "stackSave") (result i32) global.get 0))
WITH_A_STACK = bytes.fromhex(
    "0061736d01000000 0105016000017f 03020100 0503010011 0608017f01418080040b"
    "0716 03 016d0200 0273700300 09737461636b536176650000 0a0601040023000b"
)
# (module (memory (export "m") 17) (global (mut i32) (i32.const 65536))
#   (func (export "tidy")) (func (export "lossy") ...takes 48 off the global) (func (export "back") ...adds them))
HIDDEN_STACK = bytes.fromhex(
    "0061736d01000000 010401600000 030403000000 0503010011 0608017f01418080040b"
    "071b 04 016d0200 04746964790000 056c6f7373790001 046261636b0002"
    "0a18 03 02000b 0900230041306b24000b 0900230041306a24000b"
)


def site_with(tmp_path, module, handler, *, is_inline=False):
    loading = (
        f"instantiate(new Uint8Array({list(module)}))"
        if is_inline
        else 'instantiateStreaming(fetch("go-B2xk91Qz.wasm"))'
    )
    site = write_site(
        tmp_path / "site",
        f"""self.exports = (await WebAssembly.{loading}).instance.exports;
        let step = 0;
        go.onclick = () => {{ step++; {handler} }};
        go.hidden = false;""",
    )
    (site / "go-B2xk91Qz.wasm").write_bytes(module)
    return site


def test_a_memory_that_never_changes_is_no_reason_for_doubt(app, tmp_path):
    done, result = app(site_with(tmp_path, ONE_MEMORY, "", is_inline=True), *JUDGED)
    assert (done.returncode, result["verdict"]) == (0, "clean")
    assert figures(result, "opaque-untouched") == {"made_by": "index.html", "size": 17 * 65536}
    assert "wasm_live" in result["unmeasured"]


def test_one_that_changes_is_named_with_a_flag_that_can_be_pasted(app, command, tmp_path):
    site = site_with(tmp_path, ONE_MEMORY, "new Uint8Array(exports.m.buffer)[step % 2 ? 0 : 16384 * step] = step")
    done, result = app(site, *JUDGED)
    told = figures(result, "opaque")
    assert (done.returncode, result["verdict"], told["module"]) == (125, "inconclusive", "go-B2xk91Qz.wasm")
    assert (told["same_size"], told["changed"], told["newly_used"]) == (True, 4 * 65536, 3 * 65536)
    flag = shlex.split(said(result).partition("by its size alone: ")[2].partition("heap")[0] + "heap")
    assert flag == ["--accept", "go.wasm#unread-heap"]
    done = command("app", site, *JUDGED, *flag, "--no-explain", "--out", "again")
    assert (done.returncode, "judged by its size alone" in done.stdout) == (0, True)


@pytest.mark.parametrize("flags", [(), ("--accept", "go.wasm#unread-heap")])
def test_one_that_grows_is_a_leak_whether_accepted_or_not(app, tmp_path, flags):
    done, result = app(site_with(tmp_path, ONE_MEMORY, "exports.m.grow(2)"), *FEW, *flags)
    assert (done.returncode, result["leaks"]) == (1, {"wasm_opaque": 2 * 65536})


def test_the_stack_of_another_module_is_not_blamed_on_ort(app, tmp_path):
    _, result = app(site_with(tmp_path, WITH_A_STACK, "exports.sp.value -= 48"), *FEW)
    assert (result["leaks"], result["causes"][0]["owner"]) == ({"wasm_stack": 48}, "go-B2xk91Qz.wasm")
    assert ("limit" in codes(result), "runs overlap" in said(result)) == (False, False)


def test_a_stack_that_no_export_shows_is_followed_to_the_call_that_keeps_it(tmp_path):
    site = site_with(tmp_path, HIDDEN_STACK, "exports.tidy();\nexports.lossy();")
    (result,) = ortmem.app(site, click="#go", warmup=2, steps=4, out=tmp_path / "out").to_dict()["results"]
    (cause,) = result["causes"]
    assert result["leaks"] == {"wasm_stack": 48}
    assert cause["made_at"][0]["line"] == line_of(site / "index.html", "exports.lossy")


@pytest.mark.replayed
def test_a_stack_that_is_given_back_in_the_next_step_is_no_leak(app, tmp_path):
    _, result = app(
        site_with(tmp_path, HIDDEN_STACK, "step % 2 ? exports.lossy() : exports.back()"),
        "--click",
        "#go",
        "--steps",
        24,
    )
    assert (result["verdict"], result["peak"]["wasm_stack"]) == ("clean", 48)

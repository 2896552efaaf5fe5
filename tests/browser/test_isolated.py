"""The module that users ship, in a plain page; and the scenario that proves it."""

import re
import shutil

import pytest

import ortmem
from ortmem.util.units import GIB, MIB
from support import ROOT, cli, static

START = """async () => {
  const { isolate } = await import("./vendor/isolated-sessions.mjs");
  globalThis.isolate = isolate;
  globalThis.sessions = isolate({ ort: "/ort/ort.wasm.min.mjs" });
  globalThis.feeds = (data = new Float32Array(512).fill(1)) => ({ x: { type: "float32", dims: [1, 512], data } });
  globalThis.failure = (promise) => promise.then(() => "no error", (error) => error instanceof Error && error.message);
}"""


@pytest.fixture(scope="module")
def address(site, tmp_path_factory):
    folder = shutil.copytree(site, tmp_path_factory.mktemp("isolated") / "dist")
    (folder / "index.html").write_text("<title>empty</title>")
    assert cli("isolated", folder / "vendor").returncode == 0
    with static(folder) as url:
        yield url


@pytest.fixture
def run(page, address):
    page.goto(address)
    page.evaluate(START)
    return lambda body: page.evaluate(f"async () => {{ {body} }}")


def test_the_documented_example(run):
    example = re.search(
        r"```js\nimport .*?\n(.*?)```", (ROOT / "docs" / "large" / "isolated.md").read_text(), re.DOTALL
    )[1]
    assert run(f"{example}; return [y.dims, y.data.length, sessions.groups()]") == [[1, 512], 512, []]


def test_a_group_lives_until_its_last_release_and_buffers_move_only_if_given_up(run, page):
    run("""globalThis.made = await Promise.all([1, 2].map(() => sessions.create("model.onnx", {}, { group: "a" })));
           await made[0].release(); await made[0].release();""")
    (worker,) = page.workers
    assert run("""const [kept, moved, large] = [512, 512, 1024].map((size) => new Float32Array(size).fill(1));
        const first = await made[1].run(feeds(kept));
        const second = await made[1].run(feeds(moved), undefined, { transfer: true });
        await made[1].run(feeds(large.subarray(512)), undefined, { transfer: true });
        return [kept.length, moved.length, large.length, first.y.data[0] !== 0, first.y.data[0] === second.y.data[0]]
    """) == [512, 0, 1024, True, True]
    assert run("return failure(made[0].run(feeds()))") == "The session has been released."
    with worker.expect_event("close"):
        run("await made[1].release()")


def test_errors_arrive_as_errors_and_leave_no_worker(run):
    missing, corrupt, no_ort, wrong, groups = run("""
        const session = await sessions.create("model.onnx", {}, { group: "a" });
        return [await failure(sessions.create("missing.onnx", {}, { group: "a" })),
                await failure(sessions.create(new Uint8Array(9).fill(7))),
                await failure(isolate({ ort: "nowhere.mjs" }).create("model.onnx")),
                await failure(session.run({})), (await session.run(feeds())) && sessions.groups()]""")
    assert "missing.onnx" in missing
    assert "protobuf" in corrupt
    assert "nowhere.mjs" in no_ort
    assert ("'x' is missing" in wrong, groups) == (True, ["a"])


@pytest.mark.parametrize("death", ["close()", "setTimeout(() => { throw new Error('planted') })"])
def test_a_dead_worker_rejects_what_was_pending(run, page, death):
    run('globalThis.session = await sessions.create("model.onnx", {}, { group: "a" })')
    (worker,) = page.workers
    worker.evaluate(f"() => {{ onmessage = () => {{ {death} }} }}")
    assert run("return failure(session.run(feeds()))").startswith('The worker of the group "a" died')
    assert run("await session.release(); return sessions.groups()") == []


def test_writing_it_replaces_nothing_of_the_users(tmp_path):
    (tmp_path / "isolated-worker.js").write_text("mine")
    done = cli("isolated", tmp_path)
    assert (done.returncode, "exists, and differs" in done.stderr) == (2, True)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("isolated-worker.js", "mine")]


@pytest.mark.slow
def test_the_memory_comes_back(measure, tmp_path):
    (result,) = measure(scenario="isolated", max_memory="7GiB", out=tmp_path / "out")
    renderer = ortmem.load(tmp_path / "out").samples.query("meter == 'renderer_rss'").groupby("phase").value.first()
    assert (result["verdict"], result["peak"]["wasm_size"] > 4 * GIB) == ("clean", True)
    assert renderer["held"] > 4 * GIB
    assert renderer["given back"] - renderer["load"] < 100 * MIB
    assert [figure > 0 for figure in result["figures"].values()] == [True, True]

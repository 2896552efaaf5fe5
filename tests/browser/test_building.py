"""Applications that ortmem builds: with each version of a package, and at each commit."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

import applications
import ortmem
from bench.common import node_modules
from ortmem.inputs.models import generated
from projects import git, publish, state_of, write
from support import COMMAND, PAGES, found, real_files, replayed, slow

STEP = ["--build", "node build.mjs", "--click", "#go", "--steps", 12]
FULL = Path("/dev/full")
SOUND = "export const draw = () => new ArrayBuffer(4096);"
LEAKY = "const all = [];\nexport const draw = () => all.push(new ArrayBuffer(4096));"


@pytest.fixture(scope="module")
def managers():
    """Where pnpm and yarn are. They are fetched before npm is pointed at the loopback registry."""
    return node_modules(PAGES / "managers") / ".bin"


@pytest.fixture
def project(managers, registry, command, tmp_path, monkeypatch):
    """The current folder. It gets `widget` only through `kit`, and an install script of that leaves a mark."""
    script = {"postinstall": "node -e \"fs.appendFileSync(process.env.BUILD_COUNTER, '!')\""}
    for version in ("1.0.0", "1.1.0"):
        publish(registry, "widget", version, SOUND, scripts=script, hasInstallScript=True)
    publish(registry, "kit", "1.0.0", dependencies={"widget": "1.0.0"})
    folder = shutil.copytree(PAGES / "project", tmp_path / "project")
    (folder / "package.json").write_text('{"name": "project", "dependencies": {"kit": "1.0.0"}}')
    (folder / ".gitignore").write_text("node_modules\ndist\n")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PATH", f"{managers}{os.pathsep}{os.environ['PATH']}")
    for name, value in {
        "BUILD_COUNTER": tmp_path / "builds",
        "YARN_REGISTRY": registry.url,
        "YARN_CACHE_FOLDER": tmp_path / "yarn",
    }.items():
        monkeypatch.setenv(name, str(value))
    for name in ("XDG_DATA_HOME", "XDG_CACHE_HOME"):  # pnpm's store, and its copy of the registry's answers
        monkeypatch.setenv(name, str(tmp_path / "xdg"))
    return folder


def install(manager="npm"):
    subprocess.run([manager, "install", "--ignore-scripts"], check=True, capture_output=True)


@pytest.mark.parametrize("manager", [replayed("npm"), slow("pnpm"), slow("yarn")])
def test_a_transitive_package_is_bisected_and_the_tree_is_left_alone(project, registry, command, tmp_path, manager):
    install(manager)
    publish(registry, "widget", "1.2.0", LEAKY)
    before = state_of(project)
    asked = [
        "bisect",
        "--app",
        "dist",
        "--package",
        "widget",
        "--good",
        "1.0.0",
        "--bad",
        "latest",
        *STEP,
        "--no-explain",
    ]
    answer = json.loads(command(*asked, "--json", "--out", tmp_path / "out").stdout)
    assert (answer["good"], answer["bad"], answer["locked"]["widget"]) == ("1.1.0", "1.2.0", ["1.1.0", "1.2.0"])
    assert "--package widget@1.1.0 --package widget@1.2.0" in answer["reproduce"]
    assert command(*asked, "--resume", "--out", tmp_path / "out").returncode == 0
    assert (state_of(project), (tmp_path / "builds").read_text()) == (before, "...")


@pytest.mark.replayed
def test_the_commit_and_the_line_of_a_leak_past_a_commit_that_does_not_build(project, command, tmp_path):
    install()
    git("init", "--quiet")
    main, build, commits = project / "main.js", (project / "build.mjs").read_text(), []
    for number in range(16):
        (project / "build.mjs").write_text(build + ("throw new Error('no luck');" if number == 8 else f"// {number}"))
        if number == 5:
            main.write_text(main.read_text().replace("drawings[0] = draw()", "drawings.push(draw())"))
        git("add", "--all")
        git("commit", "--quiet", "--message", f"Change {number}")
        commits.append(git("rev-parse", "HEAD"))
    main.write_text("work in progress")
    before = state_of(project)
    done = command(
        "bisect", "--app", "dist", "--good", "HEAD~15", "--bad", "HEAD", *STEP, "--json", "--out", tmp_path / "out"
    )
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["good"], answer["bad"], answer["skipped"]) == (
        0,
        commits[4],
        commits[5],
        [commits[8]],
    )
    (cause,) = answer["changes"][0]["causes"]
    assert (cause["id"], cause["kept_at"]["line"]) == (
        "main.js#drawings",
        applications.line_of(PAGES / "project" / "main.js", "drawings[0]"),
    )
    assert len((tmp_path / "builds").read_text()) <= 7
    assert ["no luck" in log.read_text() for log in (tmp_path / "out").rglob("build.log")] == [True]
    assert state_of(project) == before
    printed = command("report", tmp_path / "out").stdout
    assert (f"Bad: {commits[5][:7]} (" in printed, "main.js:6" in printed) == (True, True)
    assert len(printed.splitlines()) <= 15
    assert "Error: no luck" in command("report", tmp_path / "out", "--markdown").stdout


@pytest.mark.replayed
def test_a_nightly_check_reports_a_new_release_once(project, registry, command, tmp_path):
    install()
    check = [
        'app = "dist"',
        'build = "node build.mjs"',
        'package = "widget"',
        'click = "#go"',
        "steps = 12",
        "explain = false",
    ]
    (project / "ortmem.toml").write_text("\n".join(["[[check]]", *check]))
    os.chdir(tmp_path)

    def night(name):
        done = command("nightly", "--config", "project/ortmem.toml", "--json", "--out", name)
        answer = json.loads(done.stdout)
        measured = sorted({each["version"] for each in answer["results"]})
        return done.returncode, measured[-1:], [(each["package"], each["after"]) for each in answer["regressions"]]

    assert night("project/reports/first") == (0, ["1.1.0"], [])
    assert (tmp_path / "builds").read_text() == ".."
    publish(registry, "widget", "1.2.0", LEAKY)
    assert (night("second"), night("third")) == ((1, ["1.2.0"], [("widget", "1.2.0")]), (0, [], []))
    # The history and the first night's results lie in the project, and only the new release was built.
    assert ((project / "history" / "state.json").is_file(), (tmp_path / "builds").read_text()) == (True, "...")
    assert command("nightly", "--config", "project/ortmem.toml", "--rebuild", "--out", "fourth").returncode == 0
    assert (tmp_path / "builds").read_text() == "......"


@pytest.mark.replayed
def test_each_build_has_its_own_verdict_and_resume_shows_only_the_present_one(
    command, empty_cache, tmp_path, monkeypatch
):
    page = "<button id=go onclick='kept[FEATURE ? kept.length : 0] = new ArrayBuffer(1e6)'>Go</button>"
    build = 'mkdir dist && sed "s/FEATURE/$VITE_FEATURE/" page.html > dist/index.html'
    check = f"[[check]]\napp = 'dist'\nbuild = '{build}'\nclick = '#go'\nsteps = 4\nexplain = false"
    write({"page.html": f"{page}<script>kept = []</script>", "ortmem.toml": check})

    def run(feature, *more):
        monkeypatch.setenv("VITE_FEATURE", feature)
        done = command("check", "--json", "--out", "out", "--resume", *more)
        verdicts = [each["verdict"] for each in json.loads(done.stdout)["results"]]
        return done.returncode, verdicts, "Using the cached build" in done.stderr, "[1/1]" in done.stderr

    assert run("false") == (0, ["clean"], False, True)
    assert run("true") == (1, ["leak"], False, True)
    assert run("false") == (0, ["clean"], True, False)
    assert run("false", "--rebuild") == (0, ["clean"], False, False)
    assert (command("report", "out").returncode, command("report", "out/superseded").returncode) == (0, 1)


@pytest.mark.own_browser
@pytest.mark.parametrize("free", [0, 2**30], ids=["at-the-start", "in-a-snapshot"])
def test_a_full_temporary_folder_ends_a_trial_with_one_message(command, tmp_path, monkeypatch, caplog, free):
    opening = Path.open
    write({"site/index.html": "<button id=go onclick='(window.kept ??= []).push(new ArrayBuffer(1e6))'>Go</button>"})
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=2**30, free=free))
    monkeypatch.setattr(
        Path,
        "open",
        lambda path, *more, **named: opening(FULL if ".heapsnapshot" in path.name else path, *more, **named),
    )
    done = command("app", "site", "--click", "#go", "--steps", 6, "--out", "out")
    (message,) = done.stderr.splitlines()
    assert "is full. Free some room, or point TMPDIR" in message
    assert (done.returncode, caplog.text) == (125, "")


def test_what_cannot_be_built_is_refused_with_its_remedy(project, command, tmp_path):
    install()
    git("init", "--quiet")
    refused = {
        "Did you mean": ["app", "dist", "--build", "x", "--package", "widgte@1.0.0"],
        "Nearest: 1.1.0": ["app", "dist", "--build", "x", "--package", "widget@9.0.0"],
        "Add --build": ["app", "dist", "--package", "widget@1.0.0"],
        "relative to the project": ["app", "../dist", "--build", "x"],
        'no revision "v7"': ["bisect", "--app", "dist", "--build", "x", "--good", "v7", "--bad", "HEAD"],
        "use --app": ["bisect", ".", "--good", "1.0.0", "--bad", "1.1.0"],
        "made no folder site": ["app", "site", "--build", "node build.mjs", "--install-scripts"],
    }
    for text, arguments in refused.items():
        done = command(*arguments, "--out", tmp_path / "out")
        assert (done.returncode, text in done.stderr) == (2, True), done.stderr
    assert (tmp_path / "builds").read_text() == "!."


def test_a_killed_build_leaves_the_tree_alone(project, tmp_path):
    install()
    before, build = (
        state_of(project),
        f"node build.mjs && echo built >> main.js && {COMMAND[0]} -c 'import time; time.sleep(5)'",
    )
    with subprocess.Popen([*COMMAND, "app", "dist", "--build", build, "--out", tmp_path / "out"]) as running:
        while running.poll() is None and not (tmp_path / "builds").exists():
            time.sleep(0.05)
        running.kill()
    assert ((tmp_path / "builds").read_text(), state_of(project)) == (".", before)


def real_project(tmp_path, monkeypatch, entry):
    """Gives its build command."""
    folder = shutil.copytree(PAGES / "upgraded", tmp_path / "project")
    (folder / "public").mkdir()
    shutil.copy(generated.path("matmul"), folder / "public" / "model.onnx")
    applications.write_tiny_bert(folder / "public" / "tiny-bert")
    monkeypatch.chdir(folder)
    copying = "cp -r index.html public/* node_modules/onnxruntime-web/dist/ort-wasm* dist"
    return f"esbuild {entry} --bundle --minify --format=esm --outfile=dist/main.js && {copying}"


@pytest.mark.slow
def test_the_release_of_ort_web_that_fixed_a_bundled_page(tmp_path, monkeypatch):
    build = real_project(tmp_path, monkeypatch, "direct.js")
    flags = {"package": "onnxruntime-web", "good": "1.22.0", "bad": "1.18.0", "click": "#go", "steps": 16}
    answer = ortmem.bisect(app="dist", build=build, out=tmp_path / "out", **flags).to_dict()
    assert (answer["bad"], answer["good"], answer["skipped"]) == ("1.20.1", "1.21.0", [])


@pytest.mark.slow
def test_a_sweep_through_transformers_js_shows_both_versions(tmp_path, monkeypatch, command):
    build = real_project(tmp_path, monkeypatch, "through-transformers.js")
    (tmp_path / "project" / "package.json").write_text(
        '{"dependencies": {"esbuild": "0.25.12", "@huggingface/transformers": "3.7.6"}}'
    )
    packages = [word for each in ("3.0.0", "3.7.6") for word in ("--package", f"@huggingface/transformers@{each}")]
    done = command(
        "app", "dist", "--build", build, *packages, "--click", "#go", "--steps", 16, "--out", tmp_path / "out"
    )
    results = ortmem.load(tmp_path / "out").to_dict()["results"]
    assert [(each["version"], "wasm_live" in each["leaks"]) for each in results] == [("3.0.0", True), ("3.7.6", False)]
    assert all(
        any(each["version"] in row and each["ort"][:10] in row for row in done.stdout.splitlines()) for each in results
    )


@pytest.mark.slow
def test_a_wasm_file_from_the_public_folder_is_no_other_versions(tmp_path, monkeypatch):
    build = real_project(tmp_path, monkeypatch, "direct.js") + " && cp copied/* dist"
    (tmp_path / "project" / "copied").mkdir()
    for name, content in real_files(
        "1.22.0", "ort-wasm-simd-threaded.jsep.wasm", "ort-wasm-simd-threaded.jsep.mjs"
    ).items():
        (tmp_path / "project" / "copied" / name).write_bytes(content)
    results = ortmem.app(
        "dist", build=build, package="onnxruntime-web@1.21.0", click="#go", steps=3, out=tmp_path / "out"
    )
    (result,) = results.to_dict()["results"]
    assert (result["verdict"], found(result, "mixed-versions", installed=["1.21.0"])) == ("error", True)

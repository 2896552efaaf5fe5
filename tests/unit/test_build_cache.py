"""When a cached build may stand for a new one, and which files a build gets."""

import os
import shutil
from pathlib import Path

import pytest

from ortmem.jobs.session import writing
from ortmem.schema.app_trial import App, AppTrial, Built
from ortmem.storage import store
from ortmem.util.errors import InputError
from ortmem.util.secrets import masking
from ortmem.verbs.nightly.history import History
from projects import PAGE, Outcome, commit, enter, git, state_of, write

pytestmark = pytest.mark.starts_programs
COPYING = PAGE + "cp page.txt dist/index.html"


@pytest.fixture(autouse=True)
def project(empty_cache, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    write({"page.txt": "one"}, enter(tmp_path / "project"))
    with masking.scope():
        yield tmp_path / "project"


def test_a_build_is_reused_only_with_the_same_variables(monkeypatch):
    def build(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        done = Outcome(PAGE + 'echo "$VITE_FEATURE$WINDOWID" > dist/index.html')
        return done.page, done.is_cached

    assert [build(VITE_FEATURE=each) for each in ("off", "on", "off")] == [("off", False), ("on", False), ("off", True)]
    assert build(WINDOWID="7", SHLVL="9", OLDPWD="/") == ("off", True)


def test_rebuild_builds_again_and_leaves_the_earlier_files_to_whoever_serves_them():
    first, second = (Outcome(PAGE + "echo $$ > dist/index.html", rebuild=each) for each in (False, True))
    assert (second.is_cached, first.page != second.page) == (False, True)


def test_the_settings_of_npm_and_the_version_of_node_are_part_of_the_key(tmp_path, monkeypatch):
    write({"bin/node": f"#!/bin/sh\ncat {tmp_path}/version", "version": "v20.0.0"}, tmp_path)  # as a version manager's
    (tmp_path / "bin/node").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    for change in ({}, {"version": "v22.0.0"}, {"home/.npmrc": "legacy-peer-deps=true"}, {"project/.env": "A=1"}):
        write(change, tmp_path)
        assert [Outcome(COPYING).is_cached for _ in range(2)] == [False, True], change


def test_a_command_that_reads_outside_the_copy_is_run_again(tmp_path):
    for text in ("one", "two"):
        write({"outside.txt": text}, tmp_path)
        done = Outcome(f"{PAGE}cp {tmp_path}/outside.txt dist/index.html")
        assert done.page == text
    assert done.told == "Building again, since the command names a file outside the copy"


def test_ortmems_own_output_changes_no_key(project, make_record):
    Outcome(COPYING)
    for folder in ("reports/first", "downloaded", "."):
        with writing(folder, "run", None) as results:
            results.add(make_record())
    Path("downloaded/.lock").unlink()
    for folder in ("history", "killed"):
        with History.open(Path(folder), "conditions") as history:
            history.add(make_record())
            if folder == "history":
                history.commit({})
    Path("history/.lock").unlink()
    write({"export/ortmem/live/page.js": "", "export/index.html": "", "exports/1/ortmem/live/page.js": ""})
    assert Outcome(COPYING).is_cached
    write({"store/state.json": {"count": 1}})
    assert not Outcome(COPYING).is_cached


def test_git_works_in_a_build_and_what_it_says_is_part_of_the_key(project):
    build = (
        PAGE + "echo $(git rev-parse HEAD; git branch --show-current; git describe --tags --dirty) > dist/index.html"
    )
    first = commit({".gitignore": "dist"})
    git("tag", "v1")
    branch, before = git("branch", "--show-current"), state_of(project)
    assert (Outcome(build).page, Outcome(build, at=first).page) == (f"{first} {branch} v1", f"{first} v1")
    assert (Outcome(build).is_cached, state_of(project)) == (True, before)
    second = commit({})
    git("tag", "v2")
    assert (Outcome(build).page, Outcome(build, at=first).is_cached) == (f"{second} {branch} v2", True)
    write({"page.txt": "two"})
    assert Outcome(build).page.endswith("v2-dirty")


def test_a_project_in_a_subfolder_gets_the_rest_of_its_repository(project):
    commit({"web/readme.txt": "", ".gitignore": "weights"})
    write({"weights/a.txt": "two"})
    enter(project / "web")
    build = PAGE + "cat ../page.txt ../weights/a.txt > dist/index.html"
    assert "in a copy of the project. For a file that the copy lacks, add --build-input" in Outcome(build).failure
    assert Outcome(build, build_input="../weights").page == "onetwo"
    with pytest.raises(InputError, match="for --build-input"):
        Outcome(build, build_input="../nothing")


def test_a_repository_that_tracks_nothing_of_the_project_is_not_copied(project):
    commit({})
    enter(project / "untracked")
    assert Outcome(PAGE + "ls .. > dist/index.html").page == "untracked"


def test_a_commit_gets_ignored_inputs_but_no_output_of_head():
    library = "(test -d packages/lib/dist || cp -r packages/lib/src packages/lib/dist)"
    build = f"{library} && {PAGE}cat packages/lib/dist/* .env models/* $(ls src/*.js) > dist/index.html"
    ignored = "dist\n.env\nmodels\nsrc/generated.js\nsrc/config.js"
    old = commit({".gitignore": ignored, "packages/lib/src/a.json": "old ", "src/main.js": "main"})
    commit({"packages/lib/src/a.json": "new "})
    write({"packages/lib/dist/a.json": "new ", ".env": "A=1 ", "models/m.onnx": "model "})
    write({"src/generated.js": "generated ", "src/config.js": "config "})
    done = Outcome(build, at=old)
    assert (done.page, "packages/lib/dist, src/config.js, src/generated.js" in done.told) == (
        "old A=1 model main",
        True,
    )
    assert "Each commit gets these files as they are now: .env, models/m.onnx." in done.told
    assert Outcome(build, at=old, build_input="src/config.js").page == "old A=1 model config main"
    assert Outcome(build).page == "new A=1 model config generated main"


def test_a_failing_build_shows_and_stores_no_secret(empty_cache, tmp_path, monkeypatch):
    monkeypatch.setenv("LOGIN", "S3CRETvariable")
    write({".env": "API=S3CRETdotenv", ".npmrc": "//a.test/:_authToken=S3CRETproject"})
    write({"home/.yarnrc.yml": 'npmAuthToken: "S3CRETuser"'}, tmp_path)
    printing = "printf '%195s' ''; echo $KEY; echo {env:LOGIN} $(cat .env .npmrc $HOME/.yarnrc.yml)"
    done = Outcome(f"export KEY=S3CRETassigned; {printing}; exit 3")
    assert done.failure.count("***") >= 4
    assert "S3C" not in done.failure
    assert [path for path in empty_cache.rglob("*") if path.is_file() and b"S3C" in path.read_bytes()] == []
    with pytest.raises(InputError, match=r"`KEY=\{env:KEY\} true` made no folder dist"):
        Outcome("KEY=S3CRETassigned true")
    with pytest.raises(InputError, match="--build needs the environment variable UNSET"):
        Outcome("echo {env:UNSET}")


def test_a_failure_is_kept_only_for_resume_and_a_pruned_site_is_built_again():
    assert [Outcome("false", resumes=each).is_cached for each in (False, False, True)] == [False, False, True]
    shutil.rmtree(Outcome(COPYING).site.parent)
    assert Outcome(COPYING).page == "one"


def test_resuming_keeps_other_versions_only_if_they_come_from_the_same_inputs(make_record, tmp_path):
    def trial(label, content, inputs):
        built = Built(label=label, package="widget", inputs=inputs)
        return AppTrial(scenario="app", app=App(address="dist", content=content, built=built))

    def resumed(present):
        with writing(tmp_path / "out", "app", None, resume=True) as results:
            results.expect([present])
            if not results.get(present.id):
                results.add(make_record().replace(trial=present, id=present.id))
        return sorted(record.trial.app.content for record in store.read(tmp_path / "out").records)

    assert resumed(trial("1.0.0", "a", "first")) == ["a"]
    assert resumed(trial("1.1.0", "b", "first")) == ["a", "b"]
    assert resumed(trial("1.1.0", "c", "second")) == ["c"]
    assert len(store.read(tmp_path / "out" / "superseded").records) == 2

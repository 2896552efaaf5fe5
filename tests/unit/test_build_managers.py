"""Real package managers install a copy as its lock file says, from a loopback registry."""

import json
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from bench.common import node_modules
from ortmem.util.errors import UnavailableError
from projects import PAGE, Outcome, commit, enter, publish, state_of, write
from support import PAGES, slow

pytestmark = pytest.mark.starts_programs
COPY = "cp node_modules/widget/dist/index.js"
BUILD = f"{PAGE}{COPY} dist/index.html"


def code(version):
    return f"export const versionOfTheWidget = '{version}';"


@pytest.fixture(scope="module")
def programs():
    """The folder of each manager. They are fetched before npm is pointed at the loopback registry."""
    found = {name: node_modules(PAGES / "managers" / name) / ".bin" for name in ("berry", "pnpm-10.4")}
    # bun's install script would move this program into place.
    system = f"{sys.platform}-{'x64' if platform.machine() == 'x86_64' else 'aarch64'}"
    found["bun"] = node_modules(PAGES / "managers" / "bun") / "@oven" / f"bun-{system}" / "bin"
    return found | dict.fromkeys(("pnpm", "yarn"), node_modules(PAGES / "managers") / ".bin")


@pytest.fixture(autouse=True)
def project(programs, registry, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = {
        **dict.fromkeys(("YARN_NPM_REGISTRY_SERVER", "BUN_CONFIG_REGISTRY"), registry.url),
        **dict.fromkeys(("HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"), tmp_path / "home"),
        "YARN_UNSAFE_HTTP_WHITELIST": "127.0.0.1",
        "YARN_ENABLE_TELEMETRY": "0",
        "YARN_ENABLE_IMMUTABLE_INSTALLS": "0",
        "npm_config_update_notifier": "false",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, str(value))
    write({"home/.yarnrc": f'registry "{registry.url}"\ndisable-self-update-check true'}, tmp_path)
    publish(registry, "widget", "1.0.0", code("1.0.0"))
    return enter(tmp_path / "project")


def install(program="npm", folder="."):
    subprocess.run([program, "install"], cwd=folder, check=True, stdout=subprocess.DEVNULL)


@pytest.mark.parametrize("name", ["berry", "bun", "pnpm-10.4", slow("pnpm"), slow("yarn")])
def test_a_manager_builds_as_its_lock_file_says_and_with_another_version(
    name, programs, project, registry, monkeypatch
):
    monkeypatch.setenv("PATH", f"{programs[name]}{os.pathsep}{os.environ['PATH']}")
    program = "yarn" if name == "berry" else name.partition("-")[0]
    write(
        {"package.json": {"name": "app", "scripts": {"build": "sh build.sh"}, "devDependencies": {"widget": "^1.0.0"}}}
    )
    write({"build.sh": BUILD})
    install(program)
    publish(registry, "widget", "1.1.0", code("1.1.0"))
    monkeypatch.setenv("NODE_ENV", "production")
    before, locked = state_of(project), Outcome(f"{program} run build")
    assert (locked.page, locked.built.locked["widget"]) == (code("1.0.0"), "1.0.0")
    assert Outcome(f"{program} run build").is_cached
    for listing in (".bun", "pnpm"):  # their copies of the registry's answers
        shutil.rmtree(Path.home() / listing, ignore_errors=True)
    assert (Outcome(BUILD, version="1.1.0").page, state_of(project)) == (code("1.1.0"), before)


def test_yarn_1_is_not_let_loose_on_a_later_lock_file(programs, monkeypatch):
    monkeypatch.setenv("PATH", f"{programs['yarn']}{os.pathsep}{os.environ['PATH']}")
    write({"package.json": {}, "yarn.lock": "__metadata:\n  version: 8\n"})
    with pytest.raises(UnavailableError, match="corepack enable"):
        Outcome(BUILD)


def test_without_a_lock_file_nothing_is_reused(registry):
    write({"package.json": {"dependencies": {"widget": "^1.0.0"}}})
    assert Outcome(BUILD).page == code("1.0.0")
    publish(registry, "widget", "1.1.0", code("1.1.0"))
    again = Outcome(BUILD)
    assert (again.page, "no lock file" in again.told) == (code("1.1.0"), True)


def test_a_workspace_with_a_large_lock_file_at_an_earlier_commit(project):
    write({"package.json": {"workspaces": ["packages/*"]}, ".gitignore": "dist\nnode_modules"})
    write({"packages/app/package.json": {"name": "app", "dependencies": {"lib": "*", "widget": "1.0.0"}}})
    write({"packages/lib/package.json": {"name": "lib", "version": "1.0.0", "scripts": {"prepare": "cp -rn src dist"}}})
    write({"packages/lib/src/index.js": "old"})
    install()
    old = commit({"package-lock.json": Path("package-lock.json").read_text() + " " * 2**20})
    commit({"packages/lib/src/index.js": "new", "packages/lib/dist/index.js": "new"})
    enter(project / "packages" / "app")
    done = Outcome(PAGE + "cp ../../node_modules/lib/dist/index.js dist/index.html", at=old)
    assert (done.page, done.built.locked["widget"]) == ("old", "1.0.0")


def test_a_local_dependency_is_copied_with_its_own_packages_and_is_part_of_the_key(tmp_path):
    library = {"name": "lib", "version": "1.0.0", "dependencies": {"widget": "1.0.0"}}
    write({"lib/package.json": library, "lib/index.js": "one "}, tmp_path)
    write({"package.json": {"dependencies": {"lib": "file:../lib"}}})
    install(folder="../lib")
    install()
    build = PAGE + "cat node_modules/lib/index.js node_modules/lib/node_modules/widget/dist/index.js > dist/index.html"
    assert (Outcome(build).page, Outcome(build).is_cached) == (f"one {code('1.0.0')}", True)
    write({"lib/index.js": "two "}, tmp_path)
    assert Outcome(build).page.startswith("two")


def test_a_linked_package_is_used_and_never_cached(tmp_path):
    write({"package.json": {}, "node_modules/.keep": ""})
    Path("node_modules/widget").symlink_to(tmp_path / "widget")
    for text in ("one", "two"):
        write({"widget/dist/index.js": text}, tmp_path)
        done = Outcome(BUILD)
        assert done.page == text
    assert "widget is a linked package" in done.told


def test_a_copy_of_a_packages_file_follows_its_version_or_is_refused(registry):
    manifest = {"dependencies": {"widget": "1.0.0"}, "scripts": {"postinstall": f"{COPY} public/widget.js"}}
    write({"package.json": manifest, "public/.keep": ""})
    install()
    publish(registry, "widget", "1.1.0", code("1.1.0"))
    build = PAGE + "cp -r public/. dist && cat public/* public/.keep > dist/index.html; true"
    assert Outcome(build, version="1.1.0").page == code("1.1.0")
    Path("package.json").write_text(json.dumps(manifest | {"scripts": {}}))
    assert (
        "public/widget.js was copied from the version in your node_modules" in Outcome(build, version="1.1.0").failure
    )


def test_what_a_version_brings_is_resolved_again_except_in_the_nightly_job(registry):
    write({"package.json": {"dependencies": {"widget": "1.0.0"}}})
    install()
    publish(registry, "helper", "1.0.0")
    publish(registry, "widget", "1.1.0", code("1.1.0"), dependencies={"helper": "^1.0.0"})
    builds = [Outcome(BUILD, version="1.1.0", is_nightly=each) for each in (True, True, False)]
    assert [each.is_cached for each in builds] == [False, True, False]

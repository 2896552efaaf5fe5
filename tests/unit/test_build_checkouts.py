"""A commit is checked out whole from any kind of clone, or git's own reason is given with a remedy."""

import shutil
from pathlib import Path

import pytest

from ortmem.inputs.projects.git import Repository
from ortmem.util.errors import InputError, UnavailableError
from projects import PAGE, Outcome, commit, enter, git, state_of, write

pytestmark = pytest.mark.starts_programs
COPYING = PAGE + "cp page.txt dist/index.html"


@pytest.fixture(autouse=True)
def origin(empty_cache, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    write({".gitconfig": "[uploadpack]\nallowFilter = true\n[protocol 'file']\nallow = always\n".replace("'", '"')})
    return enter(tmp_path / "origin")


def clone(origin, *options):
    git("clone", "--quiet", *options, origin.as_uri(), origin.parent / "clone")
    return enter(origin.parent / "clone")


def test_a_partial_clone_fetches_into_the_copy(origin):
    old, _ = commit({"page.txt": "old"}), commit({"page.txt": "new"})
    before = state_of(clone(origin, "--filter=blob:none"))
    assert (Outcome(COPYING, at=old).page, state_of(Path.cwd())) == ("old", before)
    shutil.rmtree(origin)
    with pytest.raises(
        UnavailableError, match=r"(?s)could not check out.*Could not read from remote.*`git fetch` works"
    ):
        Outcome(COPYING, at=old, rebuild=True)


def test_a_shallow_clone_builds_what_it_has_and_says_how_to_get_the_rest(origin):
    commits = [commit({"page.txt": str(number)}) for number in range(3)]
    clone(origin, "--depth=2")
    assert Outcome(f"{COPYING} && git rev-list --count HEAD >> dist/index.html", at=commits[1]).page == "11"
    with pytest.raises(InputError, match="git fetch --unshallow"):
        Repository(Path()).commit("HEAD~2")


def test_a_linked_worktree(origin):
    old, _ = commit({"page.txt": "old"}), commit({"page.txt": "new"})
    git("worktree", "add", "--quiet", "../linked")
    enter(origin.parent / "linked")
    build = f"git diff --exit-code && {COPYING}"
    assert (Outcome(build, at=old).page, Outcome(build).page) == ("old", "new")


def test_a_submodule_with_a_relative_address(origin, tmp_path):
    commit({"page.txt": "old"}, tmp_path / "library")
    commit({})
    git("submodule", "--quiet", "add", "../library", "vendor")
    old = commit({})
    commit({"page.txt": "new"}, tmp_path / "library")
    git("submodule", "--quiet", "update", "--remote")
    commit({})
    build = PAGE + "cp vendor/page.txt dist/index.html"
    clone(origin)
    assert Outcome(build, at=old).page == "old"  # from its remote
    shutil.rmtree(tmp_path / "library")
    with pytest.raises(UnavailableError, match=r"(?s)submodule vendor.*fatal: .*git submodule update --init"):
        Outcome(build, at=old, rebuild=True)
    git("config", "submodule.vendor.update", "none")
    assert Outcome(PAGE + "ls vendor > dist/index.html", at=old).page == ""
    enter(origin)
    assert Outcome(build, at=old).page == "old"  # from the user's own copy


def test_files_of_git_lfs(origin, monkeypatch):
    git("lfs", "install", "--skip-repo")
    old = commit({".gitattributes": "page.txt filter=lfs -text", "page.txt": "old"})
    new = commit({"page.txt": "new"})
    assert git("show", "HEAD:page.txt").startswith("version https://git-lfs")
    before = state_of(clone(origin))
    assert (Outcome(COPYING, at=old).page, state_of(Path.cwd())) == ("old", before)  # from its remote
    shutil.rmtree(origin)
    git("lfs", "uninstall", "--skip-repo")
    assert Outcome(COPYING, at=new).page == "new"  # from the user's own store
    with pytest.raises(UnavailableError, match=r"(?s)Git LFS files of.*git lfs fetch --all"):
        Outcome(COPYING, at=old)
    monkeypatch.setenv("GIT_LFS_SKIP_SMUDGE", "1")
    assert Outcome(COPYING, at=old).page.startswith("version https://git-lfs")

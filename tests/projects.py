"""Projects to build, their repositories, and the packages that they get from a loopback registry."""

import json
import os
import subprocess
from pathlib import Path

from ortmem.inputs.options import Building
from ortmem.inputs.projects.build import Variant
from ortmem.inputs.projects.project import Project
from ortmem.util.files import sha256
from support import digest, pack

PAGE = "mkdir -p dist && "
"""Begins a build command, which then writes dist/index.html."""


def publish(registry, name, version, script="", **manifest):
    manifest |= {"name": name, "version": version, "main": "dist/index.js"}
    content = pack(version, {"index.js": script.encode()}, name=name, manifest=manifest)
    registry.files[path := f"/{name}/-/{name}-{version}.tgz"] = content
    known = json.loads(registry.files.get(f"/{name}", "{}")).get("versions", {})
    known[version] = manifest | {
        "dist": {"tarball": registry.url + path, "integrity": f"sha512-{digest('sha512', content)}"}
    }
    registry.files[f"/{name}"] = json.dumps(
        {"name": name, "dist-tags": {"latest": version}, "versions": known}
    ).encode()


def git(*arguments):
    identity = ["-c", "user.name=ortmem", "-c", "user.email=tests@example.invalid"]
    return subprocess.run(["git", *identity, *arguments], check=True, capture_output=True, text=True).stdout.strip()


def state_of(folder):
    return {path: sha256(path) for path in folder.rglob("*") if path.is_file()}


def write(files, folder=Path()):
    """A value that is no text is written as JSON."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))


def commit(files, folder=Path()):
    write(files, folder)
    git("init", "--quiet", folder)
    git("-C", folder, "add", "--all")
    git("-C", folder, "commit", "--quiet", "--allow-empty", "--message", "Change")
    return git("-C", folder, "rev-parse", "HEAD")


class Outcome:
    """Builds the current folder, as one command of ortmem's would."""

    def __init__(self, command, *, at=None, version=None, resumes=False, is_nightly=False, **flags):
        project = Project(Path(), "dist", Building(command, **flags), resumes=resumes, is_nightly=is_nightly)
        variant = Variant(version, package="widget", wanted=version) if version else Variant(at or "", commit=at)
        told = []
        self.site, self.built = project.build(variant, told.append)
        self.told, self.failure = "\n".join(told), self.built.failure
        self.is_cached = "Using the cached build" in self.told

    @property
    def page(self):
        assert not self.failure, self.failure
        return (self.site / "index.html").read_text().strip()


def enter(folder):
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    return folder

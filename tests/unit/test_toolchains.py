"""A project's root is recognised. tests/browser/test_toolchains.py builds one of each kind."""

import shlex
import subprocess
import tomllib
from pathlib import Path

import pytest

from ortmem.inputs.projects import next_maps, toolchains
from projects import write

URL = "http://localhost:4390"
NEXT_START, PREVIEW = "next start --port 4390", "vite preview --port 4390 --strictPort"
VITE_BUILD, WEBPACK_BUILD = "npm run build -- --sourcemap", "npm run build -- --devtool source-map"
MODULE = '<script type="module" src="/src/main.js"></script>'
EXTENSION = {"manifest_version": 3, "background": {"service_worker": "src/main.js"}}


def project(packages, script, **files):
    manifest = {"devDependencies": dict.fromkeys(packages.split(), "*"), "scripts": {"build": script} if script else {}}
    return {"package.json": manifest, **files}


def angular(builder, **options):
    return {"angular.json": {"projects": {"shop": {"architect": {"build": {"builder": builder, "options": options}}}}}}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (project("vite", "tsc -b && vite build"), ("dist", VITE_BUILD, None)),
        (project("vite", "vite build && cp a dist"), ("dist", "npm run build", None)),
        (project("vite", None), ("dist", "vite build --sourcemap", None)),
        (project("vite", "vite build") | {"pnpm-lock.yaml": ""}, ("dist", "pnpm run build --sourcemap", None)),
        (project("vite", "vite build --outDir=www"), ("www", VITE_BUILD, None)),
        (
            project("vite", "vite build") | {"vite.config.ts": "// outDir: 'old'\n{root: 'src', outDir: '../docs'}"},
            ("docs", VITE_BUILD, None),
        ),
        (project("next", "next build"), (f"{URL}/", "npm run build", NEXT_START)),
        (
            project("next", "next build") | {"next.config.js": "{basePath: '/a'}"},
            (f"{URL}/a", "npm run build", NEXT_START),
        ),
        (project("next", "next build") | {"next.config.mjs": '{output: "export"}'}, ("out", "npm run build", None)),
        (
            project("vite @sveltejs/kit", "vite build") | {"svelte.config.js": "paths: {base: dev ? '' : '/a'}"},
            (f"{URL}/a", VITE_BUILD, PREVIEW),
        ),
        (
            project("@angular/core", "ng build") | angular("@angular/build:application"),
            ("dist/shop/browser", "npm run build -- --source-map", None),
        ),
        (
            project("@angular/core", "ng build") | angular("a:application", outputPath={"base": "docs", "browser": ""}),
            ("docs", "npm run build -- --source-map", None),
        ),
        (
            project("@angular/core", "ng build") | angular("a:browser", outputPath="www"),
            ("www", "npm run build -- --source-map", None),
        ),
        (project("react-scripts webpack", "react-scripts build"), ("build", "npm run build", None)),
        (
            project("webpack", "webpack")
            | {"webpack.config.js": "'html-webpack-plugin'; output: {path: path.resolve(__dirname, 'build', 'web')}"},
            ("build/web", WEBPACK_BUILD, None),
        ),
        (project("webpack", "webpack") | {"index.html": ""}, (".", WEBPACK_BUILD, None)),
        (
            project("webpack webpack-dev-server", "webpack"),
            (f"{URL}/", None, "webpack serve --port 4390 --no-open --no-hot --devtool source-map"),
        ),
        (project("parcel", "parcel build"), ("dist", "npm run build", None)),
    ],
)
def test_init_writes_how_a_project_is_built_and_served(command, files, expected):
    write(files)
    assert command("init", "--click", "#go").returncode == 0
    (check,) = tomllib.loads(Path("ortmem.toml").read_text())["check"]
    assert tuple(map(check.get, ("app", "build", "serve", "click"))) == (*expected, "#go")


@pytest.mark.parametrize(
    ("files", "runs"),
    [
        ({"index.html": MODULE, "src/main.js": 'import "./a.js";', "src/a.js": 'import "https://a.invalid/b"'}, True),
        ({"index.html": f"<script type=importmap></script>{MODULE}", "src/main.js": 'import a from "a"'}, True),
        ({"manifest.json": EXTENSION, "src/main.js": ""}, True),
        ({"index.html": MODULE, "src/main.js": 'import "./a.js";', "src/a.js": "import {\n a\n} from 'a'"}, False),
        ({"index.html": MODULE, "src/main.js": 'import "./style.css"', "src/style.css": ""}, False),
        ({"index.html": MODULE.replace(".js", ".tsx"), "src/main.tsx": ""}, False),
        ({"index.html": '<script src="dist/bundle.js"></script>'}, False),
        ({"index.html": "<div id=root></div>"}, False),
        ({"manifest.json": EXTENSION, "src/main.js": 'import { pipeline } from "@huggingface/transformers"'}, False),
        ({}, False),
    ],
)
def test_a_root_is_refused_only_if_a_browser_cannot_run_it(tmp_path, files, runs):
    write(project("vite", "vite build") | files, tmp_path)
    if runs:
        assert toolchains.refuse_unbuilt(str(tmp_path)) is None
    else:
        with pytest.raises(toolchains.UnbuiltError, match="root of a Vite project"):
            toolchains.refuse_unbuilt(str(tmp_path))


def test_the_refusal_has_the_whole_command(command, tmp_path):
    write(project("next", "next build"), tmp_path / "my app")
    write({"act.py": ""})
    done = command("app", "my app", "--action", "act.py")
    going, measuring = (shlex.split(line) for line in done.stderr.splitlines()[1:3])
    assert (done.returncode, going) == (2, ["cd", "my app"])
    flags = ["--action", str(tmp_path / "act.py"), "--build", "npm run build", "--serve", NEXT_START]
    assert measuring == ["ortmem", "app", f"{URL}/", *flags]


@pytest.mark.starts_programs
@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, "undefined true"),
        ({"next.config.mjs": "const config = { basePath: '/a' }\nexport default config // ours"}, "/a true"),
        ({"next.config.mjs": "export default async function (phase) { return { basePath: phase }; }"}, "/b true"),
        ({"next.config.js": "module.exports = { basePath: '/a' }"}, "/a true"),
        ({"next.config.js": "module.exports = { productionBrowserSourceMaps: false }"}, "undefined false"),
    ],
)
def test_the_copy_of_a_next_project_gets_source_maps(tmp_path, files, expected):
    write(project("next", "next build") | files, tmp_path)
    next_maps.turn_on(tmp_path)
    script = f"""const {{ default: found }} = await import("./{next(tmp_path.glob("next.config.*")).name}");
        const config = typeof found === "function" ? await found("/b") : found;
        console.log(`${{config.basePath}} ${{config.productionBrowserSourceMaps}}`);"""
    assert (
        subprocess.check_output(["node", "--input-type=module", "-e", script], cwd=tmp_path, text=True).strip()
        == expected
    )


@pytest.mark.parametrize(
    ("manifest", "flags", "remedy"),
    [
        ({"manifest_version": 2}, [], "Manifest V3"),
        ('{"manifest_version": 3,,}', [], "not valid JSON"),
        ({"manifest_version": 3, "action": {"default_popup": "popup.html"}}, [], "has no popup.html"),
        ({"manifest_version": 3, "action": []}, ["--click", "#go"], "With --page"),
        ({"manifest_version": 3}, ["--attach", "9222"], "Drop it"),
        ({"manifest_version": 3}, ["--engine", "firefox"], "only in Chromium"),
        ({"name": "A web application's manifest"}, [], "has no index.html"),
    ],
)
def test_an_extension_that_cannot_work_is_refused(command, manifest, flags, remedy):
    write({"dist/manifest.json": manifest})
    done = command("app", "dist", *flags)
    assert (done.returncode, remedy in done.stderr) == (2, True)

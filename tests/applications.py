"""Builds the applications that the tests measure. What they download stays in ortmem's cache."""

import json
import os
import shutil
import subprocess
import wave
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper

from bench.common import node_modules
from ortmem.inputs.models import generated
from ortmem.inputs.projects import next_maps
from ortmem.schema.data import short_hash
from ortmem.util import cache
from ortmem.util.files import sha256
from support import PAGES, npm_files, real_files, save_model


def built_search():
    """The `dist` of a production build of tests/pages/search."""
    return _built(PAGES / "search", lambda public: write_tiny_bert(public / "tiny-bert"))


def built_finder():
    """The `dist` of tests/pages/finder, which has the packages of tests/pages/search."""
    return _built(PAGES / "finder", lambda public: copy_minilm(public / "minilm"))


BUNDLERS = {
    "vite": "vite/bin/vite.js build",
    "vite-under-a-base": "vite/bin/vite.js build --base /shop/admin/",
    "vite-elsewhere": "vite/bin/vite.js build --outDir ../dist --emptyOutDir",
    "webpack": "webpack/bin/webpack.js ./src/main.js --mode production --devtool nosources-source-map -o dist/src"
    " --output-filename main.min.js",
    "webpack-eval": "webpack/bin/webpack.js ./src/main.js --mode development -o dist/js",
    "esbuild": "esbuild/bin/esbuild src/main.js src/worker.js --bundle --minify --sourcemap --format=esm "
    "--outdir=dist/js",
    "next": "next/dist/bin/next build",
}


def bundled_project():
    """A copy of tests/pages/bundled with its packages in it. Turbopack follows no link out of a project."""

    def fill(folder):
        project = shutil.copytree(PAGES / "bundled", folder / "project")
        shutil.copytree(node_modules(PAGES / "bundled"), project / "node_modules", symlinks=True, copy_function=os.link)

    return cache.ensure("models", f"test-bundled-project-{_content(PAGES / 'bundled')}", fill) / "project"


def bundled_by(bundler):
    """The folder that one of `BUNDLERS` makes of it."""

    def fill(folder):
        project = shutil.copytree(bundled_project(), folder / "project", symlinks=True, copy_function=os.link)
        script, *arguments = BUNDLERS[bundler].split()
        quiet = os.environ | {"NEXT_TELEMETRY_DISABLED": "1"}
        subprocess.run(["node", f"node_modules/{script}", *arguments], cwd=project, env=quiet, check=True)
        if bundler != "vite-elsewhere":
            (project / ("out" if bundler == "next" else "dist")).rename(folder / "dist")
        if entry := {"webpack": "src/main.min.js", "webpack-eval": "js/main.js", "esbuild": "js/main.js"}.get(bundler):
            page = (project / "index.html").read_text().replace("src/main.js", entry)
            kind = "" if bundler.startswith("webpack") else 'type="module" '
            (folder / "dist" / "index.html").write_text(page.replace('type="module" ', kind))
        shutil.rmtree(project)

    return cache.ensure("models", f"test-bundled-{bundler}-{_content(PAGES / 'bundled')}", fill) / "dist"


def built_by_next():
    """tests/pages/bundled as a project that `next start` serves."""

    def fill(folder):
        project = shutil.copytree(bundled_project(), folder / "project", symlinks=True, copy_function=os.link)
        (project / "next.config.js").unlink()
        next_maps.turn_on(project)
        quiet = os.environ | {"NEXT_TELEMETRY_DISABLED": "1"}
        subprocess.run(["node", "node_modules/next/dist/bin/next", "build"], cwd=project, env=quiet, check=True)

    return cache.ensure("models", f"test-built-by-next-{_content(PAGES / 'bundled')}", fill) / "project"


def built_by_create_react_app():
    """The build of tests/pages/toolchains/create-react-app, with a model and ort-web's wasm."""
    pages = PAGES / "toolchains" / "create-react-app"

    def fill(folder):
        project = shutil.copytree(pages, folder / "project")
        packages = shutil.copytree(node_modules(pages), project / "node_modules", symlinks=True, copy_function=os.link)
        shutil.copy(pages.parent / "store.js", project / "src")
        shutil.copy(packages / "onnxruntime-web" / "dist" / "ort-wasm-simd.wasm", project / "public")
        shutil.copy(generated.path("matmul"), project / "public" / "model.onnx")
        subprocess.run(["npm", "run", "build"], cwd=project, env=os.environ | {"CI": "false"}, check=True)
        (project / "build").rename(folder / "build")
        shutil.rmtree(project)

    return cache.ensure("models", f"test-built-by-create-react-app-{_content(pages)}", fill) / "build"


def large_bundle():
    """One minified script of 21 MB with its map, made of tests/pages/large_bundle."""
    pages = PAGES / "large_bundle"

    def fill(folder):
        packages, project = node_modules(pages), shutil.copytree(pages, folder / "project")
        names = [f"typescript{number}" for number in range(6)]
        for name in names:
            shutil.copytree(packages / "typescript", project / "node_modules" / name, copy_function=os.link)
        imports = "".join(f'import {name} from "{name}";' for name in names)
        (project / "compilers.js").write_text(f"{imports} export default [{', '.join(names)}];")
        flags = ["--bundle", "--minify", "--sourcemap", "--format=esm", "--outdir=../dist"]
        subprocess.run(["node", packages / "esbuild/bin/esbuild", "main.js", *flags], cwd=project, check=True)
        shutil.copy(pages / "index.html", folder / "dist")
        shutil.rmtree(project)

    return cache.ensure("models", f"test-large-bundle-{_content(pages)}", fill) / "dist"


def _content(project):
    return short_hash([sha256(file) for file in (*sorted(project.rglob("*.*")), Path(__file__))])


def _built(project, add_models):
    """It is made again whenever its files change."""

    def fill(folder):
        shutil.copytree(project, folder, dirs_exist_ok=True)
        shutil.copy(PAGES / "search" / "package.json", folder)
        (folder / "node_modules").symlink_to(node_modules(PAGES / "search"))
        add_models(folder / "public")
        subprocess.run(["node", "node_modules/vite/bin/vite.js", "build"], cwd=folder, check=True)

    return cache.ensure("models", f"test-{project.name}-build-{_content(project)}", fill) / "dist"


def copy_minilm(folder):
    _copy_model("Xenova/all-MiniLM-L6-v2", folder, "onnx/model_quantized.onnx")


def line_of(file, text):
    """The number of the first line that has a text."""
    return next(number for number, line in enumerate(file.read_text().splitlines(), 1) if text in line)


def write_tiny_bert(folder):
    """What transformers.js takes for a BERT: a table of 1.5 MB that it looks its tokens up in."""
    (folder / "onnx").mkdir(parents=True)
    table = numpy_helper.from_array(np.random.default_rng(0).random((1000, 384), np.float32), "table")
    save_model(
        folder / "onnx" / "model.onnx",
        [helper.make_node("Gather", ["table", "input_ids"], ["last_hidden_state"])],
        [(name, TensorProto.INT64, ["batch", "tokens"]) for name in ("input_ids", "attention_mask")],
        [("last_hidden_state", TensorProto.FLOAT, ["batch", "tokens", 384])],
        [table],
    )
    words = {"vocab": {"[UNK]": 0, "memory": 1}, "unk_token": "[UNK]", "continuing_subword_prefix": "##"}
    tokenizer = dict.fromkeys(("normalizer", "post_processor", "decoder")) | {
        "added_tokens": [],
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "model": {"type": "WordPiece", **words},
    }
    files = {"config": {"model_type": "bert"}, "tokenizer": tokenizer}
    for name, content in (files | {"tokenizer_config": {"tokenizer_class": "BertTokenizer"}}).items():
        (folder / f"{name}.json").write_text(json.dumps(content))


def voice_site(tmp_path):
    """tests/pages/voice, with vad-web and ort-web."""
    names = ("bundle.min.js", "silero_vad_v5.onnx", "vad.worklet.bundle.min.js")
    site = shutil.copytree(
        npm_files("@ricky0123/vad-web@0.0.31", *(f"dist/{name}" for name in names)), tmp_path / "site"
    )
    shutil.copy(PAGES / "voice" / "index.html", site)
    names = ("ort.wasm.min.js", "ort-wasm-simd-threaded.mjs", "ort-wasm-simd-threaded.wasm")
    for name, content in real_files("1.31.1", *names).items():
        (site / name).write_bytes(content)
    return site


def write_tone(path, hertz=440):
    with wave.open(str(path), "wb") as sound:
        sound.setparams((1, 2, 16000, 0, "NONE", ""))
        sound.writeframes((20000 * np.sin(2 * np.pi * hertz * np.arange(16000) / 16000)).astype("<i2").tobytes())
    return path


def large_site():
    """tests/pages/large, with MiniLM in fp32, ort-web and transformers.js. Whisper is added by `with_whisper`."""

    def fill(folder):
        shutil.copytree(PAGES / "large", folder, dirs_exist_ok=True)
        _copy_model("Xenova/all-MiniLM-L6-v2", folder / "minilm", "onnx/model.onnx")
        os.link(folder / "minilm" / "onnx" / "model.onnx", folder / "model.onnx")
        (folder / "split").mkdir()
        split = {"save_as_external_data": True, "location": "model.onnx.data"}
        onnx.save(onnx.load(folder / "model.onnx"), folder / "split" / "model.onnx", **split)
        wasm = [f"ort-wasm-simd-threaded{kind}.{ending}" for kind in ("", ".jsep") for ending in ("mjs", "wasm")]
        ort = npm_files(
            "onnxruntime-web@1.31.1", *(f"dist/{name}" for name in ("ort.min.mjs", "ort.wasm.min.mjs", *wasm))
        )
        shutil.copytree(ort, folder, dirs_exist_ok=True, copy_function=os.link)
        library = npm_files(
            "@huggingface/transformers@3.7.6", *(f"dist/{name}" for name in ("transformers.min.js", *wasm[2:]))
        )
        shutil.copytree(library, folder / "transformers", copy_function=os.link)
        os.link(library / "transformers.min.js", folder / "transformers.min.js")

    return cache.ensure("models", f"test-large-{_content(PAGES / 'large')}", fill)


def with_whisper(site, folder):
    shutil.copytree(site, folder, copy_function=shutil.copy)
    models = ("onnx/encoder_model.onnx", "onnx/decoder_model_merged.onnx")
    _copy_model(
        "Xenova/whisper-tiny", folder / "whisper", "preprocessor_config.json", "generation_config.json", *models
    )
    return folder


def _copy_model(repository, folder, *files):
    (folder / "onnx").mkdir(parents=True)
    for name in ("config.json", "tokenizer.json", "tokenizer_config.json", *files):
        shutil.copyfile(hf_hub_download(repository, name), folder / name)


def write_site(folder, script):
    folder.mkdir()
    (folder / "index.html").write_text(f"<button id=go hidden>go</button><script type=module>{script}</script>")
    return folder

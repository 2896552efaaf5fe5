"""Builds the applications that the tests measure. What they download stays in ortmem's cache."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper

from ortmem.schema.data import short_hash
from ortmem.util import cache
from ortmem.util.files import sha256
from support import PAGES, save_model


def node_modules(project):
    """The packages that a folder's package.json names."""

    def fill(folder):
        shutil.copy(project / "package.json", folder)
        install = ["npm", "install", "--silent", "--ignore-scripts", "--no-audit", "--no-fund", "--no-package-lock"]
        subprocess.run(install, cwd=folder, check=True)

    return cache.ensure("models", f"test-{project.name}-{sha256(project / 'package.json')[:8]}", fill) / "node_modules"


def built_search():
    """The `dist` of a production build of tests/pages/search."""
    return _built(PAGES / "search", lambda public: write_tiny_bert(public / "tiny-bert"))


def built_finder():
    """The `dist` of tests/pages/finder, which has the packages of tests/pages/search."""
    return _built(PAGES / "finder", lambda public: copy_minilm(public / "minilm"))


def _built(project, add_models):
    """It is made again whenever its files change."""

    def fill(folder):
        shutil.copytree(project, folder, dirs_exist_ok=True)
        shutil.copy(PAGES / "search" / "package.json", folder)
        (folder / "node_modules").symlink_to(node_modules(PAGES / "search"))
        add_models(folder / "public")
        subprocess.run(["node", "node_modules/vite/bin/vite.js", "build"], cwd=folder, check=True)

    content = short_hash([sha256(file) for file in (*sorted(project.rglob("*.*")), Path(__file__))])
    return cache.ensure("models", f"test-{project.name}-build-{content}", fill) / "dist"


def copy_minilm(folder):
    (folder / "onnx").mkdir(parents=True)
    for name in ("config.json", "tokenizer.json", "tokenizer_config.json", "onnx/model_quantized.onnx"):
        shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", name), folder / name)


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

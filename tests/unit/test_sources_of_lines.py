"""Whose a script is, and what a source map calls its files."""

import json
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ortmem.inputs import mappings, webpack_eval
from ortmem.inputs.scripts import Script, owner_of
from ortmem.inputs.source_maps import SourceMap
from ortmem.schema.causes import ScriptPosition


def plain(sources, **more):
    """Line N of the script comes from the first line of source N."""
    return {"version": 3, "sources": sources, "mappings": ";".join(["AAAA", *["ACAA"] * (len(sources) - 1)]), **more}


def lines(fields, count, path="assets/app.js"):
    script = Script(path, source_map=SourceMap.parse(json.dumps(fields).encode()))
    return [script.line_at(ScriptPosition("", line, 1)) for line in range(1, count + 1)]


@pytest.mark.parametrize(
    ("sources", "files"),
    [
        (["turbopack:///[project]/src/App.jsx"], ["src/App.jsx"]),
        (["webpack://@scope/name/./src/App.jsx", "webpack://_N_E/./app/page.js?1f"], ["src/App.jsx", "app/page.js"]),
        (["webpack:///./src/App.jsx"], ["src/App.jsx"]),
        (
            ["file:///home/me/my%20app/src/App.jsx", "file:///home/me/my%20app/src/a/b.js"],
            ["src/App.jsx", "src/a/b.js"],
        ),
        (["file:///C:/app/pages/a.js", "file:///C:/app/node_modules/b/i.js"], ["pages/a.js", "node_modules/b/i.js"]),
        (["../../search/src/App.jsx", "../../node_modules/b/i.js"], ["src/App.jsx", "node_modules/b/i.js"]),
        (["../../src/worker.js"], ["src/worker.js"]),
        (["../../src/App.jsx", "../../../ui/src/List.jsx"], ["src/App.jsx", "ui/src/List.jsx"]),
    ],
)
def test_a_source_is_named_from_its_projects_root(sources, files):
    assert [line.file for line in lines(plain(sources), len(sources))] == files


def test_an_index_map_has_its_code_and_its_ignore_list():
    sections = [
        {"offset": {"line": 0, "column": 0}, "map": plain(["../../runtime.js"], ignoreList=[0])},
        {"offset": {"line": 1, "column": 0}, "map": plain(["../../own.js"], sourcesContent=["kept.push(x);"])},
    ]
    found = lines({"version": 3, "sections": sections}, 2)
    assert [(line.file, line.package, line.code) for line in found] == [
        ("runtime.js", "runtime.js", None),
        ("own.js", None, "kept.push(x);"),
    ]


@pytest.mark.parametrize(
    ("url", "package"),
    [
        ("http://localhost/node_modules/.vite/deps/@huggingface_transformers.js?v=1", "@huggingface/transformers"),
        ("http://localhost/node_modules/.vite/deps/react-dom_client.js", "react-dom"),
        ("http://localhost/node_modules/.pnpm/a@1.0.0/node_modules/a/index.js", "a"),
        ("https://unpkg.com/@huggingface/transformers@3.7.6/dist/transformers.js", "@huggingface/transformers"),
        ("https://unpkg.com/sql.js/dist/sql-wasm.js", "sql.js"),
        ("https://cdn.jsdelivr.net/npm/@xenova/transformers@2/dist/transformers.min.js", "@xenova/transformers"),
        ("https://esm.sh/preact@10.1.0/es2022/preact.mjs", "preact"),
        ("http://127.0.0.1:8000/left-pad@1.3.0/index.js", "left-pad"),
        ("http://localhost/vendor/chart.min.js", "chart.min.js"),
        ("http://localhost/@vite/client", None),
        ("http://localhost/src/main.js", None),
    ],
)
def test_the_package_of_an_address(url, package):
    assert owner_of(url).package == package


def test_a_minified_name_gives_way_to_a_map():
    assert [owner_of(f"http://site/{name}").is_a_guess for name in ("main.min.js", "ort.min.js")] == [True, False]


def test_a_map_that_is_nested_too_deeply_is_no_map():
    assert SourceMap.parse(b"[" * 200_000) is None


BANNER = "/**\n * @license\n * Some terms.\n */"


@pytest.mark.parametrize(
    ("source", "content", "imported", "package"),
    [
        ("../../../math-core/src/add.ts", BANNER, "@maker/math-core", "@maker/math-core"),
        ("webpack://app/../../packages/math/src/add.ts", BANNER, "math/lite", "math"),
        ("webpack://engine/./lib/run.ts", "run();", "engine", "engine"),
        ("webpack://@maker/engine/lib/run.ts", "run();", "@maker/engine", "@maker/engine"),
        ("../../../common/src/list.ts", "kept.push(x);", "@mine/common", None),
        ("../../../common/src/list.ts", BANNER, "../../common/src/list", None),
        ("../../src/list.ts", BANNER, "math", None),
        ("webpack://engine/./src/list.ts", "kept.push(x);", "@maker/engine", None),
        ("webpack://app/./src/list.ts", 'import "app/other";', "engine", None),
    ],
)
def test_a_source_from_a_packages_own_map_is_the_packages(source, content, imported, package):
    fields = plain(["../../src/main.js", source], sourcesContent=[f'import {{ x }} from "{imported}";', content])
    assert [line.package for line in lines(fields, 2)] == [None, package]


def test_an_application_may_have_the_name_of_a_package_that_is_imported():
    sources = ["webpack://events/./src/main.js", "webpack://events/./node_modules/a/index.js"]
    found = lines(plain(sources, sourcesContent=["start();", 'require("events");']), 2)
    assert [line.package for line in found] == [None, "a"]


def encoded(rows):
    """The `mappings` of these rows, which have the columns that `decode` gives."""
    alphabet = string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/"

    def number(value):
        return digits(2 * abs(value) + (value < 0))

    def digits(value):
        return alphabet[value] if value < 32 else alphabet[32 + value % 32] + digits(value // 32)

    text, last = [], [0] * 6
    for row in rows:
        if row[0] > last[0]:
            text.append(";" * (row[0] - last[0]))
            last[:2] = row[0], 0
        elif text:
            text.append(",")
        for field in range(1, 2 if row[2] < 0 else 5 if row[5] < 0 else 6):
            text.append(number(row[field] - last[field]))
            last[field] = row[field]
    return "".join(text)


places = st.integers(0, 2**25)


@given(st.lists(st.tuples(st.integers(0, 5), places, st.integers(-1, 3), places, places, st.integers(-1, 99))))
def test_mappings_decode_to_what_was_encoded(rows):
    def known(row):
        return list(row[:3] if row[2] < 0 else row)

    assert list(map(known, mappings.decode(encoded(sorted(rows))).tolist())) == list(map(known, sorted(rows)))


@pytest.mark.parametrize("per_line", [1, 7, 10**6])
def test_also_when_they_are_read_in_several_pieces(per_line):
    rows = [[at // per_line, at % per_line * 9, at % 3, at, at * 7 % 80, at % 5 - 1] for at in range(150_000)]
    assert mappings.decode(encoded(rows)).tolist() == rows


@pytest.mark.parametrize("text", ["AA", "AAAAAA", "AA!A", "AAéA", "AEAA", "AAAAC"])
def test_broken_mappings_are_no_map(text):
    assert SourceMap.parse(json.dumps(plain(["a.js"], mappings=text)).encode()) is None


def test_a_module_under_webpacks_eval_is_matched_with_its_source(tmp_path):
    source = 'import {\n  embed,\n} from "./model";\n\ntype Row = {\n  id: number;\n};\nconst rows: Row[] = [];\n'
    source += "export function add(text: string) {\n  rows.push(embed(text));\n}\n"
    module = """{__webpack_require__.r(__webpack_exports__);
/* harmony import */ var _model__WEBPACK_IMPORTED_MODULE_0__ = __webpack_require__(/*! ./model */ "./src/model.ts");

const rows = [];
function add(text) {
    rows.push((0,_model__WEBPACK_IMPORTED_MODULE_0__.embed)(text));
}"""
    (tmp_path / "rows.ts").write_text(source)
    (tmp_path / "app").mkdir()
    found = webpack_eval.map_by_source("webpack://app/./rows.ts?", "rows.ts", module, [tmp_path])
    assert [found.find(line, 5).line for line in (4, 6)] == [8, 10]
    assert webpack_eval.map_by_source("webpack://app/../rows.ts?", "../rows.ts", module, [tmp_path / "app"]) is None

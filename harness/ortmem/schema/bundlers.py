"""How to know a bundler by a script that it wrote, and how to make it write source maps."""

import re
from typing import NamedTuple

CREATE_REACT_APP = "create-react-app"
WEBPACK_EVAL = "webpack-eval"


class Bundler(NamedTuple):
    how_to_map: str
    """A sentence that tells the user how to turn source maps on."""
    path: str | None = None
    text: str | None = None
    """`path` and `text` are patterns. A script is this bundler's if its path or its text matches."""


BUNDLERS = {
    "next": Bundler(
        "Set `productionBrowserSourceMaps: true` in next.config, or let --build build it.", "_next/static/"
    ),
    "sveltekit": Bundler("Build with `vite build --sourcemap`.", "_app/immutable/"),
    CREATE_REACT_APP: Bundler(
        "Create React App writes maps unless GENERATE_SOURCEMAP is false: unset that, and serve the .map files.",
        r"static/js/[\w-]+\.[0-9a-f]{8}(\.chunk)?\.js$",
    ),
    "angular": Bundler("Build with `ng build --source-map`.", text=r"ɵcmp|\\u0275cmp"),
    "webpack": Bundler(
        'Set `devtool: "source-map"` in webpack\'s configuration.',
        text=r"__webpack_require__\(\d|webpackChunk|webpackBootstrap",
    ),
    "vite": Bundler(
        "Build with `vite build --sourcemap`.", r"assets/[\w.-]+[.-][\w-]{8}\.js$", "__vite__|vite:preloadError"
    ),
    WEBPACK_EVAL: Bundler('Run ortmem in the project\'s folder, or set `devtool: "eval-source-map"`.'),
}
"""Frameworks come before the bundlers that they are built on."""
ANY_BUNDLER = Bundler(
    "Turn source maps on: `--sourcemap` in Vite and esbuild, `--devtool source-map` in webpack. Serve the maps too."
)


def bundler_of(path: str, text: str) -> str | None:
    for name, bundler in BUNDLERS.items():
        if (bundler.path and re.search(bundler.path, path)) or (bundler.text and re.search(bundler.text, text)):
            return name
    return None

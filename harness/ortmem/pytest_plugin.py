"""ortmem's pytest plugin. pytest loads this in every run, so it imports the rest only for a test that needs it."""

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any

import pytest

from ortmem.testing import ALLOW, BUDGET, PROPERTY

if TYPE_CHECKING:
    from ortmem.testing.checks import Checks
    from ortmem.testing.memory import Memory, Watches
    from ortmem.testing.trials import Trials

_WATCHES = "_ortmem_watches"
_MOST_LINES = 40


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("ortmem", "memory of onnxruntime-web")
    group.addoption("--ortmem-ort", action="append", metavar="SPEC", help="Builds for the ortmem fixture.")
    group.addoption("--ortmem-provider", action="append", metavar="NAME", help="Providers for the ortmem fixture.")
    group.addoption("--ortmem-engine", action="append", metavar="NAME", help="Browsers for the ortmem fixture.")
    group.addoption("--ortmem-out", metavar="FOLDER", help="Keep the results of every check there.")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", f"{BUDGET}(**sizes): the most that each meter may reach in this test.")
    config.addinivalue_line("markers", f"{ALLOW}(**sizes): a known leak, as the most per step for each meter.")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    given = {name: metafunc.config.getoption(name) for name in ("ortmem_ort", "ortmem_provider", "ortmem_engine")}
    own = {name for mark in metafunc.definition.iter_markers("parametrize") for name in _names(*mark.args[:1])}
    for name, values in given.items():
        if values and name in metafunc.fixturenames and name not in own:
            from ortmem.testing.trials import expanded

            metafunc.parametrize(name, expanded(name, tuple(values)))


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    for item in items:
        names = getattr(item, "fixturenames", [])
        if "page" in names and _WATCHES not in names and item.get_closest_marker(BUDGET):
            item.fixturenames = [*names, _WATCHES]  # type: ignore[attr-defined]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item: pytest.Item) -> Generator[None, Any, Any]:
    try:
        return (yield)
    except pytest.FixtureLookupError as error:
        if error.argname != "page" or not _watches_a_page(item):
            raise
    pytest.fail(
        '`memory` needs the `page` of pytest-playwright. Install the extra: pip install ".[pytest]".', pytrace=False
    )


@pytest.hookimpl(wrapper=True)
def pytest_fixture_setup(fixturedef: Any, request: pytest.FixtureRequest) -> Generator[None, Any, Any]:
    if fixturedef.argname == "launch_browser" and any(map(_watches_a_page, request.session.items)):
        from ortmem.testing.memory import offer_browser

        offer_browser(request.getfixturevalue("browser_type"), request.getfixturevalue("browser_type_launch_args"))
    value = yield
    # As soon as it exists: another fixture may load the application before `memory` is made.
    if fixturedef.argname == "page" and _watches_a_page(request.node):
        request.getfixturevalue(_WATCHES).start(value)
    return value


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> Generator[None, Any, Any]:
    __tracebackhide__ = True
    has_budget = pyfuncitem.get_closest_marker(BUDGET)
    if has_budget and "_ortmem_checks" not in pyfuncitem.fixturenames and not _watches_a_page(pyfuncitem):
        pytest.fail(f"{BUDGET} has nothing to measure. Use the page or the ortmem fixture.", pytrace=False)
    outcome = yield
    if has_budget and _watches_a_page(pyfuncitem):
        arguments: dict[str, Any] = pyfuncitem.funcargs
        try:
            arguments[_WATCHES].memory_of(arguments["page"]).assert_peak()
        except AssertionError as error:  # no line of the test is to blame, so a traceback would show only plugins
            raise pytest.fail.Exception(str(error), pytrace=False) from None
    return outcome


def pytest_terminal_summary(terminalreporter: Any) -> None:
    reports = [report for kind in terminalreporter.stats.values() for report in kind]
    lines = sorted(
        (value.startswith("ok"), f"{report.nodeid}: {value}")
        for report in reports
        if getattr(report, "when", None) == "call"
        for name, value in getattr(report, "user_properties", ())
        if name == PROPERTY
    )
    if lines:
        terminalreporter.section("ortmem")
    for passed, line in lines[:_MOST_LINES]:
        terminalreporter.line(line, green=passed, red=not passed)
    if len(lines) > _MOST_LINES:
        terminalreporter.line(f"... and {len(lines) - _MOST_LINES} more")


@pytest.fixture
def memory(page: Any, _ortmem_watches: "Watches") -> "Memory":
    """Measures the test's own `page`: sample(), assert_no_leak(action), assert_peak(**sizes) and samples."""
    return _ortmem_watches.memory_of(page)


@pytest.fixture
def ortmem(ortmem_ort: str, ortmem_provider: str | None, ortmem_engine: str, _ortmem_checks: "Checks") -> "Trials":
    """Measures a model or a scenario: run(model, ...) and assert_no_leak(model, ...)."""
    from ortmem.testing.trials import Trials

    return Trials(ortmem_ort, ortmem_provider, _ortmem_checks, ortmem_engine)


@pytest.fixture
def ortmem_ort() -> str:
    """The build that the `ortmem` fixture measures. --ortmem-ort parametrizes it."""
    return "latest"


@pytest.fixture
def ortmem_provider() -> str | None:
    """The provider that the `ortmem` fixture uses; None for the scenario's. --ortmem-provider parametrizes it."""
    return None


@pytest.fixture
def ortmem_engine() -> str:
    """The browser that the `ortmem` fixture measures in. --ortmem-engine parametrizes it."""
    return "chromium"


@pytest.fixture
def _ortmem_checks(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> "Checks":
    from ortmem.testing.checks import Checks

    return Checks(request.node, tmp_path_factory)


@pytest.fixture
def _ortmem_watches(_ortmem_checks: "Checks") -> Iterator["Watches"]:
    from ortmem.testing.memory import Watches

    watches = Watches(_ortmem_checks)
    yield watches
    watches.close()


def _watches_a_page(item: object) -> bool:
    return _WATCHES in getattr(item, "fixturenames", ())


def _names(argnames: Any = ()) -> list[str]:
    return [name.strip() for name in (argnames.split(",") if isinstance(argnames, str) else argnames)]

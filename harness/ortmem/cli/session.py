"""What the verbs that measure have in common: the store, the progress bar, Ctrl-C and the printing."""

import json
import shlex
import sys
from collections.abc import Callable, Collection, Coroutine
from pathlib import Path
from typing import Any, TypeVar

import typer

from ortmem.advice.outcome import Advice
from ortmem.analysis import changes
from ortmem.background import Runner, run_blocking, run_on_own_loop
from ortmem.bisection import Bisection
from ortmem.builds.catalog import Catalog
from ortmem.cli import output, progress
from ortmem.errors import Exit
from ortmem.plan import Plan
from ortmem.progress import Progress
from ortmem.reports import advice as advice_report
from ortmem.reports import call_sites, html, terminal, versions
from ortmem.results import Results
from ortmem.store import Contents, Store
from ortmem.trial import Trial
from ortmem.urls import redact_argument
from ortmem.words import Titles

T = TypeVar("T")

_FEW_VERSIONS = 4


def command(verb: str | None = None, *, without: Collection[str] = (), more: Collection[str] = ()) -> str:
    """This process's command line, with another verb, less some flags (`--flag=` takes a value), plus some."""
    words, kept = iter(sys.argv[2:]), []
    for word in words:
        flag, equals, _ = word.partition("=")
        if f"{flag}=" in without:
            if not equals:
                next(words, None)
        elif flag not in without:
            kept.append(redact_argument(word))
    return shlex.join(["ortmem", verb or sys.argv[1], *kept, *more])


def stored_command() -> str:
    """The command that repeats this one, wherever its results go."""
    return command(without=("--out=", "--export=", "--resume", "--json", "--open"))


def trials(plan: Plan, catalog: Catalog, specs: list[str] | None, *, dev: bool) -> list[Trial]:
    """A plan's trials on the builds that `--ort` names."""
    found = plan.resolved(catalog, specs or [], dev=dev)
    for warning in catalog.warnings:
        output.tell(f"ortmem: {warning}")
    return found


def export(chosen: list[Trial], folder: Path) -> None:
    """Write the reproduction that `--export` asks for."""
    from ortmem.live import export as exporting

    exporting.export(chosen, folder)
    serve = shlex.join(["python3", "-m", "http.server", "--directory", str(folder)])
    output.tell(f"Exported to {folder}. Any static server runs it, such as: {serve}")


def measuring(store: Store, work: Callable[[Progress], Coroutine[Any, Any, T]], runner: Runner = run_on_own_loop) -> T:
    """Run `work` under a progress bar. Ctrl-C says what is kept, and exits."""
    with progress.showing() as shown:
        try:
            return run_blocking(work(shown), runner)
        except KeyboardInterrupt:
            pass
    finished, planned = store.counts
    if not store.records:
        output.tell("ortmem: interrupted.")
    elif finished and planned:
        output.tell(f"ortmem: interrupted. {finished} of {planned} trials are in {store.folder}.")
    else:
        output.tell(f"ortmem: interrupted. What was measured so far is in {store.folder}.")
    raise KeyboardInterrupt


def show(contents: Contents, *, as_json: bool, as_sweep: bool = False) -> None:
    """Print results in the way that suits them."""
    records, conclusions = contents.records, contents.run.conclusions
    bisection, advice = Bisection.among(conclusions), Advice.among(conclusions)
    if contents.run.unfinished:
        output.tell(f"ortmem: {contents.run.unfinished.sentence}")
    names = Titles(records)
    if as_json:
        typer.echo(json.dumps(Results(contents).to_dict(), indent=2))
        for record in () if bisection else records:
            if record.result.error and not record.result.expected:
                output.tell("\n".join([f"{names.of(record)}:", *record.result.findings]))
        if bisection and bisection.outcome != "found":
            output.tell("\n".join(versions.conclusion(bisection)))
        return
    for record in records:
        if stacks := contents.stacks.get(record.id):
            output.out.print(call_sites.report(names.of(record), record, stacks))
    if bisection:
        output.out.print(versions.path(bisection))
        output.out.print(terminal.plain("\n".join(versions.conclusion(bisection))), soft_wrap=True)
    elif advice:
        output.out.print(advice_report.table(advice))
        output.out.print(terminal.said(f"{advice_report.headline(advice)}.", advice_report.sentences(advice)))
    elif as_sweep or any(len(row) > _FEW_VERSIONS for row in changes.series(records)):
        output.out.print(versions.sweep(records, compare=contents.run.is_whole))
    elif records:
        output.out.print(terminal.report(records))
    where = f"\nResults: {contents.folder}\nReport: {contents.folder / html.FILE}"
    output.out.print(terminal.plain(where, "dim"), soft_wrap=True)


def leave(contents: Contents, *, opens: bool, exit_zero: bool) -> typer.Exit:
    """Open the report if asked. Returns the exit for the results, which `--exit-zero` spares a finding."""
    results = Results(contents)
    if opens:
        output.open_page(results.report.absolute().as_uri())
    status = results.exit_status
    return typer.Exit(Exit.OK if exit_zero and status == Exit.FINDING else status)

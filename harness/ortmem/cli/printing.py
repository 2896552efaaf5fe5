"""Prints results in the way that suits them."""

from textwrap import indent

import typer

from ortmem.analysis import changes
from ortmem.cli import output
from ortmem.inputs.builds.versions import is_range, normalise
from ortmem.reports import advice as advice_report
from ortmem.reports import call_sites, comparison, fitting, html, markdown, nightly, terminal, versions
from ortmem.reports.answer import answers
from ortmem.results import Results
from ortmem.schema.advice import Advice
from ortmem.schema.bisection import Bisection
from ortmem.schema.comparison import Comparison
from ortmem.schema.fitting import Fitting
from ortmem.schema.nightly import NightSummary
from ortmem.schema.titles import Titles
from ortmem.storage.store import Contents
from ortmem.util.text import printable_json
from ortmem.workflows.flags import Request, listed
from ortmem.workflows.requests import CompareRequest, RunRequest

_FEW_VERSIONS = 4


def as_json(contents: Contents) -> None:
    """The summary. What went wrong is told on standard error too."""
    _tell_if_unfinished(contents)
    typer.echo(printable_json(Results(contents).to_dict()))
    conclusion, names = contents.run.conclusion, Titles(contents.records)
    if isinstance(conclusion, Bisection):
        if conclusion.outcome != "found":
            output.tell("\n".join(versions.conclusion(conclusion)))
        return
    for record in contents.records:
        if record.result.error and not record.result.expected:
            output.tell("\n".join([f"{names.title(record)}:", *record.result.findings]))


def as_markdown(contents: Contents) -> None:
    """A whole page."""
    night = contents.run.conclusion
    typer.echo(nightly.as_markdown(night) if isinstance(night, NightSummary) else markdown.report(contents), nl=False)


def as_text(contents: Contents, request: Request) -> None:
    """Tables and sentences."""
    _tell_if_unfinished(contents)
    records, names, show = contents.records, Titles(contents.records), output.out.print
    for answer in answers(records, compare=contents.run.is_whole) if contents.run.conclusion is None else ():
        show(terminal.said(f"{answer.headline}.", answer.details))
    for record in records:
        if stacks := contents.stacks.get(record.id):
            show()
            show(call_sites.report(names.title(record), record, stacks))
    match contents.run.conclusion:
        case NightSummary():
            as_markdown(contents)
            output.tell(f"Results: {contents.folder}")
            return
        case Bisection() as found:
            show(versions.path(found))
            show(terminal.plain("\n".join(versions.conclusion(found))), soft_wrap=True)
        case Comparison() as compared:
            if not isinstance(request, CompareRequest):
                show(terminal.report(records))
            show(terminal.said(f"{comparison.headline(compared)}.", []))
            for heading, items in comparison.sections(compared).items():
                lines = [line for item in items for line in (item.text, *(indent(each, "  ") for each in item.details))]
                show(terminal.said(heading, lines))
        case Fitting() as fitted:
            show(terminal.said(f"{fitting.headline(fitted)}.", fitting.sentences(fitted)))
            show()
            show(terminal.table(fitting.headings(fitted), fitting.rows(fitted)))
        case Advice() as advice:
            show(terminal.said(f"{advice_report.headline(advice)}.", advice_report.sentences(advice)))
            show()
            show(advice_report.table(advice))
        case _ if _names_a_range(request) or any(len(row) > _FEW_VERSIONS for row in changes.series(records)):
            show()
            show(versions.sweep(records, compare=contents.run.is_whole))
        case _ if records:
            show(terminal.report(records))
    show(terminal.plain(f"\nResults: {contents.folder}\nReport: {contents.folder / html.FILE}", "dim"), soft_wrap=True)


def _names_a_range(request: Request) -> bool:
    specs = listed(request.ort) if isinstance(request, RunRequest) else []
    return any("/" not in spec and is_range(normalise(spec)) for spec in specs)


def _tell_if_unfinished(contents: Contents) -> None:
    if contents.run.unfinished:
        output.tell(f"ortmem: {contents.run.unfinished.sentence}")

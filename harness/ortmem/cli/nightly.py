"""`ortmem nightly`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ortmem.cli import options as flags
from ortmem.files import user_path

if TYPE_CHECKING:
    from ortmem.progress import Progress


def nightly(
    config: Annotated[Path, typer.Option(metavar="FILE", help="What to watch.")] = Path("reports/nightly.toml"),
    history: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="The history. Default: as the file says.", show_default=False)
    ] = None,
    cdn: flags.Cdn = None,
    jobs: flags.Jobs = 1,
    browser: flags.Browser = None,
    out: flags.Out = None,
    opens: flags.Open = False,
    as_json: flags.Json = False,
    exit_zero: flags.ExitZero = False,
) -> None:
    """Measure the ort-web versions that are new since the last time, and bisect what changed.

    Writes nightly.md and junit.xml beside the results. Exits with 1 only for a new regression.
    """
    from ortmem.batch import Batch, Place
    from ortmem.benches import LocalBench
    from ortmem.browser.find import chosen
    from ortmem.cli import output, session
    from ortmem.nightly import config as configs
    from ortmem.nightly import night as nights
    from ortmem.nightly.history import History
    from ortmem.reports import nightly as pages
    from ortmem.results import writing

    place = Place(chosen(browser), jobs)
    watched = configs.load(config)
    catalog = flags.catalog(cdn)
    catalog.index()

    async def work(progress: "Progress") -> pages.Summary:
        async with LocalBench.open(place.browser, place.jobs) as bench:
            with History.open(user_path(history or watched.history), await bench.labs[0].conditions()) as kept:
                night = await nights.run(watched, catalog, Batch(bench, store, progress, kept), kept)
                summary = pages.Summary.of(night)
                store.conclude(summary.model_dump())
                store.attach("nightly.md", pages.as_markdown(summary))
                store.attach("junit.xml", pages.as_junit(night))
                kept.commit({check.name: check.state for check in night.checks})
                return summary

    with writing(out, command=session.stored_command()) as store:
        night = session.measuring(store, work)
    if as_json:
        session.show(store.contents, as_json=True)
    else:
        typer.echo(pages.as_markdown(night), nl=False)
        output.tell(f"Results: {store.folder}")
    raise session.leave(store.contents, opens=opens, exit_zero=exit_zero)

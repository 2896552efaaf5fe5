"""The command line. Only this package prints or exits; each verb imports what it needs when it runs."""

import atexit
import gc
import signal
import sys
import traceback
from typing import Annotated, NoReturn

import typer

from ortmem.cli import tools
from ortmem.cli.options import command_for, fill_bare_flags, order_gestures
from ortmem.cli.streams import guard_streams, leave_the_terminal
from ortmem.util.errors import Exit, OrtmemError
from ortmem.util.secrets import masking
from ortmem.verbs import VERBS

program = typer.Typer(
    help="Is onnxruntime-web leaking, or does wasm memory just not shrink? Measured in a real Chromium.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for kind in VERBS:
    program.command(kind.verb)(command_for(kind))
for function in (tools.isolated, tools.scenarios, tools.setup, tools.doctor):
    program.command()(function)
program.command(hidden=True)(tools.watch)
program.add_typer(tools.cache_commands, name="cache")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"ortmem {version('ortmem')}")
        raise typer.Exit


@program.callback()
def _root(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def main() -> None:
    # A job that is cancelled or timed out cleans up as it does for Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # not under nohup
        signal.signal(signal.SIGHUP, _hang_up)
    # Most objects are those of imported modules. Collecting among them is a tenth of a short command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    guard_streams()
    with masking.scope():
        _run_program()


def _run_program() -> None:
    try:
        program(fill_bare_flags(order_gestures(sys.argv[1:])), prog_name="ortmem")
    except OrtmemError as error:
        _fail(f"ortmem: {error}", error.exit_status)
    except KeyboardInterrupt:
        sys.exit(Exit.INTERRUPTED)
    except Exception:
        # Python's own status for this is 1, which would read as a finding.
        advice = "This is a bug in ortmem, and says nothing about what was measured. Please report it with the above."
        _fail(f"{masking.mask(traceback.format_exc())}\nortmem: {advice}", Exit.UNMEASURED)


def _hang_up(number: int, _: object) -> NoReturn:
    """Handle a closed terminal. The shell may send the signal again, which must not cut the clean-up short."""
    signal.signal(number, signal.SIG_IGN)
    leave_the_terminal()
    raise KeyboardInterrupt


def _fail(message: str, status: Exit) -> NoReturn:
    from ortmem.cli.output import tell

    tell(message)
    sys.exit(status)

"""`ortmem watch`, which the package for Playwright Test starts. It is no command for people."""


def watch(address: str, target: str, name: str) -> None:
    """Measure a page of a running browser, as the lines of JSON on standard input ask."""
    import sys

    from ortmem.util.background import run_blocking
    from ortmem.workflows.watch_service import serve

    run_blocking(serve(address, target, name, sys.stdin.buffer, sys.stdout.buffer))

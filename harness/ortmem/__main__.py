"""`python -m ortmem`."""

from ortmem.cli import main

main()

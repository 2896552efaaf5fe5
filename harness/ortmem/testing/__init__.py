"""What the pytest plugin's fixtures give. Its modules are imported only by a test that uses one."""

PROPERTY = "ortmem"
"""The user property that carries a check's summary line to the terminal, even from an xdist worker."""
BUDGET = "ortmem_budget"
ALLOW = "ortmem_allow"

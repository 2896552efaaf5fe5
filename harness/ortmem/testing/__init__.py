"""What the pytest plugin's fixtures give. Its modules are imported only by a test that uses one."""

PROPERTY = "ortmem"
"""The user property in which a check's line travels, from an xdist worker too."""
BUDGET, ALLOW = "ortmem_budget", "ortmem_allow"

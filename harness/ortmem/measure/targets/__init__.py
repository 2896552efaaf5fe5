"""What can be measured. `runner.py` chooses among them by the kind of trial."""

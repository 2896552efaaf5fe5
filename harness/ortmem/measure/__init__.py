"""Takes a trial to a record."""

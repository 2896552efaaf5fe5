"""Keeps users' secrets out of what ortmem stores, prints and logs."""

"""Results folders, the nightly history, and merging."""

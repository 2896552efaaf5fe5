"""Pure functions from samples to verdicts and findings."""

"""Real npm packages, each in a tidy and a leaking form, and an exam of ortmem on them. See docs/corpus.md."""

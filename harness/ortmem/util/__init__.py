"""Plumbing that knows nothing of trials."""

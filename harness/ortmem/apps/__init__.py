"""Measures the user's own application, in a Playwright page."""

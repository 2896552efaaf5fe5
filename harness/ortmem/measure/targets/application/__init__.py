"""The user's own application, in a Playwright page."""

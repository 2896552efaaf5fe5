"""Finding, launching and metering Chromium."""

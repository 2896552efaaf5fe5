"""The unattended job: its settings, its history, and one night's work."""

"""What verbs share: planning trials, measuring them into a folder, searching versions, watching a test's page."""

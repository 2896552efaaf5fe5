"""What verbs share: planning trials, measuring them into a folder, live pages, and watching a test's page."""

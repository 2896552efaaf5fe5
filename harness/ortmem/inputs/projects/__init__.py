"""A user's project: built in a copy, at a commit or with a version of a package."""

"""Serves pages and their files."""

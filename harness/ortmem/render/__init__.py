"""Blocks as terminal text, Markdown, HTML and JUnit XML. Users' text is escaped here, and nowhere else."""

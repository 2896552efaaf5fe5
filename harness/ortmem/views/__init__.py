"""Stored records as blocks: what every verb's view has in common."""

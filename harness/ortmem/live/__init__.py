"""Pages that a person opens: served, exported, and read back."""

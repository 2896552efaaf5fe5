"""Results folders: their formats, writing, reading and merging them."""

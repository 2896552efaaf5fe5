"""`ortmem serve`: pages that a person opens, served or exported."""

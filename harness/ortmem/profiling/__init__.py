"""`ortmem profile`: which trials it asks for, and how their stacks get names."""

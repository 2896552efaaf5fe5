"""Reading and rewriting WebAssembly files."""

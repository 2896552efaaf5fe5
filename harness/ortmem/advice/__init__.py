"""`ortmem advise`: tries the remedies on a model, and hands over the best."""

"""The data that is stored and passed between layers: trials, records, meters and findings."""

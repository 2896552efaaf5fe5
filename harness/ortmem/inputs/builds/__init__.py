"""Finding, fetching and reading onnxruntime-web packages."""

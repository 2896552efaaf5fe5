"""The `native` provider: the same phases on the Python onnxruntime package, with no browser."""

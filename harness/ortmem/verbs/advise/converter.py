"""Converts a model, as a script: it needs the whole model in memory, which then goes with its process.

Arguments: the form, the source, the target, and the optimization level of ORT format.
"""

import os
import sys
from pathlib import Path


def to_external_data(source: str, target: str) -> None:
    import onnx

    location = f"{Path(target).name}.data"
    onnx.save_model(onnx.load(source), target, save_as_external_data=True, location=location, convert_attribute=True)


def to_ort_format(source: str, target: str, level: str) -> None:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # else it uploads events
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    options.optimized_model_filepath = target
    options.add_session_config_entry("session.save_model_format", "ORT")
    onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


if __name__ == "__main__":
    form, source, target, level = sys.argv[1:]
    if form == "ort-format":
        to_ort_format(source, target, level)
    else:
        to_external_data(source, target)

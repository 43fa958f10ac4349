"""The step as files for other programs: ONNX with static shapes and folded constants, and what their loop must know."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from rgbt_tracker_ros import __version__
from rgbt_tracker_ros.runtime import onnx_export
from rgbt_tracker_ros.runtime.blueprint import Blueprint
from rgbt_tracker_ros.runtime.eager import TorchRunner
from rgbt_tracker_ros.tracking.runner import CHANGED, Function, Row

FORMAT_VERSION = 1
MANIFEST = "step.json"
FUNCTIONS: tuple[Function, ...] = ("start", "track", "locate", "solve")
FILES = (*(f"{function}.onnx" for function in FUNCTIONS), MANIFEST)
_CONTROLS = 0.25, 0.25, 128, 128, -1, -1, 1, 1, 0, 0, 0, 1, 1, 0, 0.04, 0  # Any sound ones will do.


def bundle(blueprint: Blueprint, cameras: Sequence[str], targets: int) -> dict[str, bytes]:
    """The content of each of `FILES`, for batches of so many `targets`."""
    step, settings = blueprint.build(), blueprint.own_settings
    if step.joint and len(cameras) < 2:
        raise ValueError("a joint filter needs a crop from both cameras: leave --camera out")
    step.filter.grid.scatters = False  # for TensorRT
    side, runner = step.pixels, TorchRunner(step)
    controls = {"controls": np.tile(np.array(_CONTROLS, np.float32), (targets, len(cameras), 1))}
    crops = {name: np.zeros((targets, side, side, 3 if name == "rgb" else 1), np.float32) for name in cameras}
    (started,) = runner.run("start", [Row({name: each[:1] for name, each in (crops | controls).items()}, {})])
    state = {name: each.numpy().repeat(targets, 0) for name, each in started.state.items()}
    files, functions = {}, {}
    for function in FUNCTIONS:
        inputs = controls if function == "solve" else crops | controls
        model = _static(onnx_export.export(step, function, inputs, {} if function == "start" else state))
        files[f"{function}.onnx"] = model.SerializeToString()
        functions[function] = {"inputs": _shapes(model.graph.input), "outputs": _shapes(model.graph.output)}
    loop = ("search_scale", "squareness", "update_rate", "refit_interval", "uncertain_below")
    manifest = {"format_version": FORMAT_VERSION, "version": __version__, "tracker": blueprint.name}
    manifest |= {"cameras": list(cameras), "pixels": side, "changed": CHANGED}
    manifest |= {name: getattr(settings, name) for name in loop} | {"functions": functions}
    return files | {MANIFEST: json.dumps(manifest, indent=1).encode() + b"\n"}


def _static(exported: bytes) -> onnx.ModelProto:
    """ONNX Runtime's basic level folds the constants and the shapes, and adds no operator of its own."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.log_severity_level = (
        onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC,
        3,
    )
    with tempfile.TemporaryDirectory() as folder:
        options.optimized_model_filepath = str(Path(folder, "model.onnx"))
        session = onnxruntime.InferenceSession(exported, options, providers=["CPUExecutionProvider"])
        model = onnx.load(options.optimized_model_filepath)
    results = session.run(None, {each.name: np.ones(each.shape, np.float32) for each in session.get_inputs()})
    for output, result in zip(model.graph.output, results, strict=True):
        output.CopyFrom(onnx.helper.make_tensor_value_info(output.name, onnx.TensorProto.FLOAT, result.shape))
    standard = [each for each in model.opset_import if not each.domain]
    del model.opset_import[:], model.graph.value_info[:]
    model.opset_import.extend(standard)
    return model


def _shapes(values: Sequence[onnx.ValueInfoProto]) -> dict[str, list[int]]:
    return {each.name: [side.dim_value for side in each.type.tensor_type.shape.dim] for each in values}

"""Running the step: in torch, as a CUDA graph, or in ONNX Runtime."""

"""Running a network quickly: ONNX Runtime on a CPU, half precision and CUDA graphs on a GPU."""

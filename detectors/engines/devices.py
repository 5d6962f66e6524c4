"""Choosing a device without loading PyTorch, which takes seconds and hundreds of megabytes."""

import ctypes
from pathlib import Path

_AMD_DRIVER = Path("/dev/kfd")  # PyTorch's ROCm build calls its GPUs "cuda" too


def device_name(wanted: str) -> str:
    if wanted == "cpu" or (wanted == "auto" and not _has_gpu_driver()):
        return "cpu"
    from detectors.models.hardware import choose_device

    return str(choose_device(wanted))


def _has_gpu_driver() -> bool:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return _AMD_DRIVER.exists()
    return True

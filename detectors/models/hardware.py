"""Choosing where, and in which number format, models run."""

import logging
import time
from functools import cache

import torch

from upstander.core.errors import UpstanderError

log = logging.getLogger(__name__)
_WORTHWHILE_SPEED_UP = 1.5
_TOLERATED_ERROR = 0.02


def choose_device(name: str = "auto") -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() and _works("cuda") else "cpu")
    if name.startswith("cuda") and not torch.cuda.is_available():
        raise UpstanderError(
            f"UPSTANDER_DEVICE is {name}, but PyTorch finds no CUDA device; unset it or use cpu"
        )
    if name.startswith("cuda") and (fault := _fault(name)):
        raise UpstanderError(f"UPSTANDER_DEVICE is {name}, but {fault}; unset it or use cpu")
    return torch.device(name)


@cache
def _works(name: str) -> bool:
    if fault := _fault(name):
        log.warning("Using the CPU, because %s", fault)
    return not fault


def _fault(name: str) -> str | None:
    """A card that is too old for this build of PyTorch is "available", and fails at its first kernel."""
    try:
        ones = torch.ones(8, 8, device=name)
        (ones @ ones).sum().item()
    except (RuntimeError, AssertionError) as error:
        return f"PyTorch {torch.__version__} cannot run on this GPU ({str(error).partition(chr(10))[0]})"
    return None


def quickest_precision(device: torch.device) -> torch.autocast:
    """For training and its passes over a corpus. Scoring has engines of its own."""
    return torch.autocast(device.type, torch.bfloat16, enabled=bf16_pays(device))


@cache
def bf16_pays(device: torch.device) -> bool:
    """Whether bf16 products are right and clearly faster here. On some processors they are far slower."""
    if device.type == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False):
        return False
    size = 4096 if device.type == "cuda" else 384
    left, right = torch.randn(2, size, size, generator=torch.Generator().manual_seed(0)).to(device)

    def timed(dtype: torch.dtype) -> tuple[float, torch.Tensor]:
        a, b = left.to(dtype), right.to(dtype)
        times = []
        for _ in range(4):
            start = time.perf_counter()
            product = a @ b
            product[0, 0].item()  # waits for a GPU
            times.append(time.perf_counter() - start)
        return min(times), product.float()

    (full_time, full), (half_time, half) = timed(torch.float32), timed(torch.bfloat16)
    error = float((full - half).norm() / full.norm())
    return error < _TOLERATED_ERROR and full_time > _WORTHWHILE_SPEED_UP * half_time

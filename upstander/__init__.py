"""Upstander, a streaming cyberbullying monitor. These names are its Python interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from detectors.detector import Detector
    from upstander.core.post import Post, Verdict
    from upstander.core.settings import Settings

__all__ = ["Detector", "Post", "Settings", "Verdict"]
_MODULES = {
    "Detector": "detectors.detector",
    "Post": "upstander.core.post",
    "Settings": "upstander.core.settings",
    "Verdict": "upstander.core.post",
}


def __getattr__(name: str) -> Any:
    """Import each name on first use, because the detector loads PyTorch."""
    if name not in _MODULES:
        raise AttributeError(f"module 'upstander' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)

"""Finding a model's folder: the user's own if they have one of that name, else the bundled one."""

from pathlib import Path

from upstander.core.errors import UpstanderError
from upstander.core.settings import Settings

BUNDLED = Path(__file__).parent.parent / "weights"
NAMES = ("zh-compact", "zh-base", "en-compact", "en-base", "roles")
HOMOPHONES = "zh-homophones"
ADAPTER = "adapter"
UNBUNDLED = ("zh-roles", "en-roles", ADAPTER)


def find(name: str, settings: Settings) -> Path:
    return own(name, settings) or BUNDLED / name


def own(name: str, settings: Settings) -> Path | None:
    if settings.models is None:
        return None
    known = (*NAMES, HOMOPHONES, *UNBUNDLED)
    if not any((settings.models / each).is_dir() for each in known):
        raise UpstanderError(
            f"UPSTANDER_MODELS is {settings.models}, which has no folder named {', '.join(known)}"
        )
    return settings.models / name if (settings.models / name).is_dir() else None

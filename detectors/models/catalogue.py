"""Finding a model's folder: the user's own if they have one of that name, else the bundled one."""

from pathlib import Path

from upstander.errors import UpstanderError
from upstander.settings import Settings

BUNDLED = Path(__file__).parent.parent / "weights"
NAMES = tuple(f"{language}-{kind}" for language in ("zh", "en") for kind in ("compact", "base", "roles"))


def find(name: str, settings: Settings) -> Path:
    if settings.models is None:
        return BUNDLED / name
    if not any((settings.models / known).is_dir() for known in NAMES):
        raise UpstanderError(
            f"UPSTANDER_MODELS is {settings.models}, which has no folder named {', '.join(NAMES)}"
        )
    return settings.models / name if (settings.models / name).is_dir() else BUNDLED / name

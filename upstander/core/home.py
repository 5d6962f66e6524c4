"""The folder that holds one installation's data, and the cache that installations share."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock
import platformdirs

from upstander.core.errors import UpstanderError

PRIVATE = 0o700
PASS_THROUGH = 0o711

# Root's own folders are closed to the unprivileged account that Postgres runs under.
_FOLDERS = platformdirs.PlatformDirs("upstander", appauthor=False, use_site_for_root=True)
_LEAST_FREE_BYTES = 64 << 20


def default_home() -> Path:
    return _FOLDERS.user_data_path


def default_cache() -> Path:
    return _FOLDERS.user_cache_path


def make_folder(path: Path, mode: int) -> None:
    """Make a folder and its missing parents with this mode. One that exists is left as it is."""
    try:
        for folder in (*reversed(path.parents), path):
            if not folder.is_dir():
                folder.mkdir(mode, exist_ok=True)
                folder.chmod(mode)  # mkdir's mode is narrowed by the umask
    except OSError as error:
        raise UpstanderError(
            f"Cannot make the folder {path}: {error.strerror}. Choose a place that you can write to."
        ) from error


def write_whole(path: Path, text: str) -> None:
    """Replace a file in one step, so that neither a reader nor a kill leaves half of it."""
    draft = path.with_name(f"{path.name}.new")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


class Home:
    """Others may pass through a home but not list it, and each folder inside is its owner's alone."""

    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()
        self._addresses = self.path / "run" / "addresses.json"

    def create(self) -> None:
        make_folder(self.path, PASS_THROUGH)

    def folder(self, name: str) -> Path:
        self.create()
        make_folder(self.path / name, PRIVATE)
        return self.path / name

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Hold the home for one `upstander up`. The system frees it when the holder dies."""
        lock = filelock.FileLock(self.folder("run") / "up.lock")
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout as error:
            raise UpstanderError(
                f"`upstander up` is already running in {self.path}. "
                "Stop it first, or set UPSTANDER_HOME to another folder."
            ) from error
        except PermissionError as error:
            raise self._not_ours() from error
        try:
            yield
        finally:
            lock.release()

    def require_room(self) -> None:
        if (free := shutil.disk_usage(self.path).free) < _LEAST_FREE_BYTES:
            raise UpstanderError(
                f"The disk that holds {self.path} is full: {free >> 20} MB are free, "
                f"and at least {_LEAST_FREE_BYTES >> 20} MB are needed. Make room on it."
            )

    def record_addresses(self, **names: str) -> None:
        """Tell the other commands where the servers are, in place of any earlier record."""
        self.folder("run")
        write_whole(self._addresses, json.dumps(names))

    def addresses(self) -> dict[str, str]:
        try:
            return dict(json.loads(self._addresses.read_bytes()))
        except (FileNotFoundError, NotADirectoryError):
            return {}
        except PermissionError as error:
            raise self._not_ours() from error

    def _not_ours(self) -> UpstanderError:
        return UpstanderError(
            f"{self.path} belongs to another user. Run as that user, or set UPSTANDER_HOME to another folder."
        )

"""Saving a report without harming any other file."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from upstander.core.errors import UpstanderError
from upstander.feeds.files import STANDARD_INPUT

_SIGNATURE = b'<meta name="generator" content="Upstander">'  # in the head of templates/report.html
_HEAD_BYTES = 1024


class ReportFile:
    """Checks the path at once, so that a bad one fails before the scoring."""

    def __init__(self, path: Path, *, inputs: Iterable[str], rejects: Path | None = None) -> None:
        self._name, self._path = path, Path(os.path.realpath(path))
        with self._explained():
            if path.suffix.lower() not in (".html", ".htm"):
                raise UpstanderError(f"--html takes a name that ends in .html, and {path} does not.")
            if rejects and Path(os.path.realpath(rejects)) == self._path:
                raise UpstanderError("--html and --rejects name the same file. Choose another for one.")
            if self._path.exists() and any(os.path.samestat(self._path.stat(), _stat(n)) for n in inputs):
                raise UpstanderError(f"{path} is being scanned. Choose another file for --html.")
            self._refuse_another_file()
            TemporaryFile(dir=self._path.parent).close()

    def write(self, page: str) -> None:
        """Write all of it or nothing. It quotes people, so only its owner may read it."""
        with self._explained(), TemporaryDirectory(dir=self._path.parent, prefix=".upstander-") as folder:
            (draft := Path(folder, "report")).touch(0o600)
            draft.write_text(page, "utf-8", "replace")
            self._refuse_another_file()
            draft.replace(self._path)

    def _refuse_another_file(self) -> None:
        """Only an earlier report is replaced. Anything else may be the input, reaching us through a pipe."""
        if not self._path.exists():
            return
        if self._path.is_file():
            with self._path.open("rb") as file:
                head = file.read(_HEAD_BYTES)
            if not head or _SIGNATURE in head:
                return
        raise UpstanderError(f"{self._name} exists and is not a report. Choose another file for --html.")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UpstanderError(f"{self._name} cannot be written: {error.strerror}") from error


def _stat(name: str) -> os.stat_result:
    return os.fstat(0) if name == STANDARD_INPUT else Path(name).stat()

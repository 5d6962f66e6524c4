"""Downloads that are made once, into a cache that every home shares."""

import asyncio
import shutil
import stat
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import filelock
from tqdm import tqdm

from upstander.core.errors import UpstanderError
from upstander.core.home import make_folder

PUBLIC = 0o755
COMPLETE = ".complete"


def fetch_once(cache: Path, name: str, fetch: Callable[[Path], None], *, offline_advice: str) -> Path:
    """The cache's folder of this name, which `fetch` fills unless an earlier call ran to its end."""
    folder = cache.expanduser().resolve() / name
    make_folder(folder.parent, PUBLIC)
    try:
        if (folder / COMPLETE).exists():
            return folder
        lock = filelock.FileLock(folder.with_name(f"{name}.lock"))
        try:
            held = lock.acquire(blocking=False)
        except filelock.Timeout:
            tqdm.write(f"Waiting for another download of {name}", file=sys.stderr)
            held = lock.acquire()
        with held:
            if not (folder / COMPLETE).exists():
                _fill(folder, fetch)
    except UpstanderError:
        raise
    except Exception as error:  # the libraries' errors share no narrower base
        raise UpstanderError(
            f"Could not download {name} into {folder.parent}: {str(error).strip()}\n"
            f"Check the network, and that the folder is writable and has room, then try again. "
            f"Without a network, {offline_advice}."
        ) from error
    return folder


def conda_package(cache: Path, package: str, version: str, *, offline_advice: str) -> Path:
    """The prefix that holds a conda-forge package and all that it needs."""
    return fetch_once(
        cache,
        f"{package}-{version}",
        lambda prefix: asyncio.run(_install(f"{package}={version}", prefix)),
        offline_advice=offline_advice,
    )


def _fill(folder: Path, fetch: Callable[[Path], None]) -> None:
    # Filled in place, not renamed into place, because conda packages record where they were installed.
    if folder.exists():
        shutil.rmtree(folder)
    make_folder(folder, PUBLIC)
    tqdm.write(f"Downloading {folder.name} into {folder.parent} (first run only)", file=sys.stderr)
    fetch(folder)
    # Whatever the umask, the account that runs a server must be able to read its programs.
    for path in folder.rglob("*"):
        if not path.is_symlink():
            mode = path.stat().st_mode
            path.chmod(mode | (0o055 if mode & stat.S_IXUSR else 0o044))
    (folder / COMPLETE).touch()
    tqdm.write(f"Downloaded {folder.name}", file=sys.stderr)


async def _install(spec: str, prefix: Path) -> None:
    import rattler  # slow to import, and needed on the first run only

    with tempfile.TemporaryDirectory(dir=prefix) as scratch:
        records = await rattler.solve(
            ["conda-forge"],
            [spec],
            gateway=rattler.Gateway(Path(scratch, "index")),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            records, prefix, Path(scratch, "packages"), execute_link_scripts=False, show_progress=True
        )

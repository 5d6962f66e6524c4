"""A home's own PostgreSQL server, reached only through a Unix socket in a private folder."""

import asyncio
import hashlib
import os
import pwd
import shlex
import shutil
import signal
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from urllib.parse import quote

import asyncpg
import psutil

from upstander.core.errors import UpstanderError
from upstander.core.home import Home, make_folder
from upstander.local.downloads import PUBLIC, conda_package
from upstander.local.processes import KILL_SECONDS, Child, alive, server_environment, wait_for_end

MAJOR_VERSION = "18"
ROLE = DATABASE = "upstander"
PORT = 5432  # only names the socket
SOCKET = f".s.PGSQL.{PORT}"
MAX_SOCKET_PATH_BYTES = 100
START_SECONDS = 300.0  # leaves room to replay the write-ahead log after a crash
ACCOUNTS = ("upstander", "postgres", "nobody")
OPEN_FILES = Path("/proc/self/fd")

INITDB_OPTIONS = (
    "--encoding=UTF8",
    "--locale=C",
    f"--username={ROLE}",
    "--auth-local=trust",
    "--auth-host=reject",
)
SERVER_OPTIONS = (
    "--listen_addresses=",
    f"--port={PORT}",
    "--unix_socket_directories=..",  # relative to the data folder, so never too long for the server
    "--unix_socket_permissions=0700",
    "--log_checkpoints=off",
    "--log_error_verbosity=terse",  # an error's detail may quote a row, and so a post
)


class LocalPostgres:
    """`programs` is a folder with `initdb` and `postgres`, to use instead of downloading them."""

    def __init__(self, home: Home, cache: Path, programs: Path | None = None) -> None:
        self._home = home
        self._cache = cache.expanduser().resolve()
        self._programs = programs.expanduser().resolve() if programs else None
        self._folder = home.path / "postgres"
        self._data = self._folder / "data"
        self._socket_folder = _socket_folder(self._folder, self._cache)
        self._server: Child | None = None

    @property
    def url(self) -> str:
        host = quote(str(self._socket_folder))
        return f"postgresql+asyncpg://{ROLE}@/{DATABASE}?host={host}&port={PORT}"

    @property
    def pid(self) -> int | None:
        return self._server.pid if self._server else None

    def running(self) -> bool:
        return self._server is not None and self._server.running()

    def start(self) -> None:
        """Return once the server accepts connections, downloading and initialising it if need be."""
        if self.running():
            return
        self._home.folder(self._folder.name)
        account = self._account()
        programs = self._programs or self._download()
        if account and (closed := _closed_folders(programs, account)):
            raise _unreachable(programs, closed, account)
        self._link_socket_folder()
        with _way_in(self._folder, account) as (folder, descriptors):
            child = partial(
                Child,
                self._home,
                env=server_environment(LC_ALL="C", TZ="UTC"),
                log=True,
                user=account,
                cwd=Path("/"),
                pass_fds=descriptors,
            )
            if not self._data.exists():
                self._initialise(
                    child("initdb", [programs / "initdb", "-D", folder / "draft", *INITDB_OPTIONS])
                )
            # On SIGTERM it would wait for every client to leave.
            argv = (programs / "postgres", "-D", folder / self._data.name, *SERVER_OPTIONS)
            self._server = child("postgres", argv, stop_signal=signal.SIGINT)
            self._server.end_leftover()
            self._clear_crash()
            self._server.start()
        self._server.wait_until(lambda: asyncio.run(self._ready()), START_SECONDS)

    def stop(self) -> None:
        if self._server is None:
            return
        self._server.stop()
        if self._socket_folder != self._folder:
            self._socket_folder.unlink(missing_ok=True)

    def _download(self) -> Path:
        # A data folder opens only with the major version that made it.
        recorded = self._data / "PG_VERSION"
        version = recorded.read_text().strip() if recorded.exists() else MAJOR_VERSION
        advice = f"set UPSTANDER_POSTGRES_PROGRAMS to the bin folder of PostgreSQL {version}"
        return conda_package(self._cache, "postgresql", version, offline_advice=advice) / "bin"

    def _account(self) -> pwd.struct_passwd | None:
        """Postgres refuses to run as root, so root gives it an account, which keeps the folder for good."""
        if os.geteuid() != 0:
            return None
        known = [entry for entry in pwd.getpwall() if entry.pw_uid != 0]
        owner = self._folder.stat().st_uid
        choices = [entry for entry in known if entry.pw_uid == owner]
        choices += [entry for name in ACCOUNTS for entry in known if entry.pw_name == name]
        if not choices:
            raise UpstanderError(
                "PostgreSQL will not run as root, and there is no other account for it. "
                "Make one with `useradd --system upstander`, or run as another user."
            )
        account = choices[0]
        if self._data.exists() and self._data.stat().st_uid != account.pw_uid:
            raise UpstanderError(
                f"PostgreSQL runs as {account.pw_name}, who does not own {self._data}. "
                f"Run `chown -R {account.pw_name} {shlex.quote(str(self._folder))}`, then try again."
            )
        os.chown(self._folder, account.pw_uid, account.pw_gid)
        return account

    def _link_socket_folder(self) -> None:
        if self._socket_folder == self._folder:
            return
        if not _fits_address(self._socket_folder):
            raise UpstanderError(
                f"Neither {self._home.path} nor {self._cache} can hold PostgreSQL's socket. "
                "Set UPSTANDER_HOME to a path of under 70 bytes, with no comma."
            )
        make_folder(self._socket_folder.parent, PUBLIC)
        self._socket_folder.unlink(missing_ok=True)
        self._socket_folder.symlink_to(self._folder)

    def _initialise(self, initdb: Child) -> None:
        """Only a finished draft becomes the data folder, so an interrupted first run is simply repeated."""
        draft = self._folder / "draft"
        initdb.end_leftover()
        if draft.exists():
            shutil.rmtree(draft)
        initdb.run(START_SECONDS)
        draft.rename(self._data)

    def _clear_crash(self) -> None:
        """Remove what a killed server left, which Postgres would take for a server that still runs."""
        lock = self._data / "postmaster.pid"
        if not lock.exists():
            return
        # Containers hide the working folder of another account's process even from root.
        candidates = [
            p
            for p in psutil.process_iter(["name", "cwd"])
            if p.info["name"] == "postgres" and p.info["cwd"] in (str(self._data), None) and alive(p)
        ]
        if lock.read_text(errors="replace").partition("\n")[0] in {str(p.pid) for p in candidates}:
            return  # not a server that we started: Postgres refuses, and says so
        # A backend in a long query does not notice the server's death, and holds its shared memory.
        orphans = [p for p in candidates if p.info["cwd"]]
        for orphan in orphans:
            with suppress(psutil.NoSuchProcess):
                orphan.kill()
        wait_for_end(lambda: any(map(alive, orphans)), KILL_SECONDS)
        # The id in these may be a zombie's, or after a reboot anyone's. Shared memory still guards the data.
        lock.unlink()
        (self._folder / f"{SOCKET}.lock").unlink(missing_ok=True)

    async def _ready(self) -> bool:
        try:
            connection = await asyncpg.connect(
                host=str(self._socket_folder), port=PORT, user=ROLE, database="postgres", ssl=False
            )
        except (OSError, asyncpg.CannotConnectNowError, asyncpg.PostgresConnectionError):
            return False
        try:
            if not await connection.fetchval("SELECT true FROM pg_database WHERE datname = $1", DATABASE):
                await connection.execute(f"CREATE DATABASE {DATABASE}")
        finally:
            await connection.close()
        return True


def _fits_address(folder: Path) -> bool:
    # Clients read a comma as a list of hosts.
    return len(os.fsencode(folder / SOCKET)) <= MAX_SOCKET_PATH_BYTES and "," not in str(folder)


def _socket_folder(folder: Path, cache: Path) -> Path:
    """Where clients find the socket: its folder, or a link in the cache, which others cannot write to."""
    if _fits_address(folder):
        return folder
    return cache / "sockets" / hashlib.sha256(os.fsencode(folder)).hexdigest()[:12]


@contextmanager
def _way_in(folder: Path, account: pwd.struct_passwd | None) -> Iterator[tuple[Path, Sequence[int]]]:
    """The path by which the account reaches the folder, and the descriptors that it must inherit.

    On Linux an open descriptor leads straight to the folder, so closed parents can stay closed.
    """
    if account is None or not (closed := _closed_folders(folder, account)):
        yield folder, ()
        return
    if not OPEN_FILES.is_dir():
        raise _unreachable(folder, closed, account)
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield OPEN_FILES / str(descriptor), (descriptor,)
    finally:
        os.close(descriptor)


def _closed_folders(path: Path, account: pwd.struct_passwd) -> list[Path]:
    def is_open(status: os.stat_result) -> int:
        if status.st_uid == account.pw_uid:
            return status.st_mode & stat.S_IXUSR
        return status.st_mode & (stat.S_IXGRP if status.st_gid == account.pw_gid else stat.S_IXOTH)

    return [
        folder for folder in (*reversed(path.parents), path) if folder.exists() and not is_open(folder.stat())
    ]


def _unreachable(path: Path, closed: list[Path], account: pwd.struct_passwd) -> UpstanderError:
    return UpstanderError(
        f"PostgreSQL will not run as root, so it runs as {account.pw_name}, who cannot reach {path}. "
        f"Allow that with `chmod o+x {shlex.join(map(str, closed))}`, or choose another folder."
    )

"""Child processes that are recorded in the home, so that none outlasts the next start."""

import json
import os
import pwd
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from upstander.core.errors import UpstanderError
from upstander.core.home import Home, write_whole

GRACE_SECONDS = 30.0
KILL_SECONDS = 10.0
POLL_SECONDS = 0.1
QUOTED_LOG_LINES = 8
BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


class Child:
    """One named process of a home. Only the holder of the home's lock may start it.

    With `log`, its output goes to logs/NAME.log and the run before is kept as NAME.previous.log;
    otherwise it shares ours. `env` is its whole environment, and None passes ours on.
    """

    def __init__(
        self,
        home: Home,
        name: str,
        argv: Sequence[str | Path],
        *,
        env: Mapping[str, str] | None = None,
        log: bool = False,
        user: pwd.struct_passwd | None = None,
        cwd: Path | None = None,
        pass_fds: Sequence[int] = (),
        stop_signal: signal.Signals = signal.SIGTERM,
        grace_seconds: float = GRACE_SECONDS,
    ) -> None:
        self.name = name
        self._argv = argv
        self._env = env
        self._log = home.folder("logs") / f"{name}.log" if log else None
        self._user = user
        self._cwd = cwd
        self._pass_fds = pass_fds
        self._stop_signal = stop_signal
        self._grace_seconds = grace_seconds
        self._record = home.folder("run") / f"{name}.process"
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int | None:
        """The id of its latest run."""
        return self._process.pid if self._process else None

    @property
    def returncode(self) -> int | None:
        """None until it has ended; negative when a signal ended it."""
        return self._process.poll() if self._process else None

    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def start(self) -> None:
        """Start it unless it is running, after ending what a killed parent left under its name."""
        if self.running():
            return
        self.end_leftover()
        self._process = process = self._spawn()
        # One that has ended already leaves nothing to find later.
        with suppress(psutil.NoSuchProcess):
            write_whole(self._record, json.dumps(self._identify(psutil.Process(process.pid))))

    def run(self, timeout: float) -> None:
        """Start a program that ends by itself, and see it succeed."""
        self.start()
        self.wait_until(lambda: self.returncode == 0, timeout)
        self.stop()

    def wait_until(self, ready: Callable[[], bool], timeout: float) -> None:
        """Return once `ready()`. If it ends or takes too long first, stop it and raise with its log."""
        deadline = time.monotonic() + timeout
        try:
            while True:
                returncode = self.returncode
                if ready():
                    return
                if returncode is not None:
                    raise self._failure(f"ended with status {returncode} before it was ready")
                if time.monotonic() > deadline:
                    raise self._failure(f"was not ready after {timeout:.0f} s")
                time.sleep(POLL_SECONDS)
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        """Ask it to end, and kill it and its process group if it has not within the grace period."""
        if (process := self._process) is None:
            return
        self._end(process.pid, lambda: process.poll() is None)
        self._record.unlink(missing_ok=True)

    def end_leftover(self) -> None:
        """End the recorded process, unless its id now belongs to another."""
        try:
            record = json.loads(self._record.read_bytes())
            process = psutil.Process(record["pid"])
            if self._identify(process) == record:
                self._end(process.pid, lambda: alive(process))
        except (FileNotFoundError, json.JSONDecodeError, psutil.NoSuchProcess):
            # Only a power cut leaves a record that cannot be parsed, and no process survives that.
            return

    def _identify(self, process: psutil.Process) -> dict[str, int | str]:
        # The folder's inode keeps a copy of a running home from ending the original's processes.
        return {
            "pid": process.pid,
            "started": _start_time(process),
            "folder": self._record.parent.stat().st_ino,
        }

    def _spawn(self) -> subprocess.Popen[bytes]:
        with ExitStack() as files:
            output = None
            if self._log:
                if self._log.exists():
                    self._log.replace(self._log.with_suffix(".previous.log"))
                output = files.enter_context(self._log.open("ab"))
            try:
                return subprocess.Popen(
                    self._argv,
                    env=self._env,
                    cwd=self._cwd,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    pass_fds=self._pass_fds,
                    user=self._user.pw_uid if self._user else None,
                    group=self._user.pw_gid if self._user else None,
                    extra_groups=[] if self._user else None,
                    # Ctrl-C then reaches only the parent, which stops its children in order.
                    start_new_session=True,
                )
            except OSError as error:
                account = self._user.pw_name if self._user else "this user"
                raise UpstanderError(
                    f"Cannot start {self.name}: {error.strerror}. "
                    f"Check that {self._argv[0]} exists and that {account} may run it."
                ) from error

    def _end(self, pid: int, running: Callable[[], bool]) -> None:
        steps = ((os.kill, self._stop_signal, self._grace_seconds), (os.killpg, signal.SIGKILL, KILL_SECONDS))
        for send, number, patience in steps:
            if not running():
                return
            with suppress(ProcessLookupError):
                send(pid, number)
            if wait_for_end(running, patience):
                return
        raise UpstanderError(f"{self.name} (process {pid}) survived SIGKILL. Check for a stalled disk.")

    def _failure(self, what: str) -> UpstanderError:
        if self._log is None:
            return UpstanderError(f"{self.name} {what}. Its output, above, should say why.")
        lines = self._log.read_text(encoding="utf-8", errors="replace").splitlines()
        # Java's stack frames would push the cause out of view.
        lines = [line for line in lines if line.strip() and not line.startswith(("\tat ", "\t... "))]
        quoted = "".join(f"\n  {line}" for line in lines[-QUOTED_LOG_LINES:])
        return UpstanderError(f"{self.name} {what}. Fix what {self._log} reports, then try again.{quoted}")


def server_environment(**variables: str) -> dict[str, str]:
    """An environment without our secrets, or options such as PGPORT that were meant for other programs."""
    return {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ} | variables


def alive(process: psutil.Process) -> bool:
    """An orphan may stay a zombie for ever in a container; it holds nothing once its last thread ends."""
    try:
        return process.is_running() and (
            process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
        )
    except psutil.NoSuchProcess:
        return False


def wait_for_end(running: Callable[[], bool], timeout: float) -> bool:
    deadline = time.monotonic() + timeout
    while running():
        if time.monotonic() > deadline:
            return False
        time.sleep(POLL_SECONDS)
    return True


def _start_time(process: psutil.Process) -> str:
    if BOOT_ID.exists():
        # Linux derives the time of day from the boot time, which moves whenever the clock is set.
        return f"{BOOT_ID.read_text().strip()}+{process.create_time() - psutil.boot_time():.2f}"
    return f"{process.create_time():.2f}"

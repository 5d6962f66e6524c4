"""Starting, stopping and finding child processes."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from upstander.core.errors import UpstanderError
from upstander.core.home import Home
from upstander.local.processes import Child, alive, wait_for_end

KILLED_PARENT = """
import os, pathlib, signal, sys
from upstander.local.processes import Child
from upstander.core.home import Home

home = Home(pathlib.Path(sys.argv[1]))
with home.lock():
    child = Child(home, "sleeper", ["sleep", "60"], log=True)
    child.start()
    print(child.pid, flush=True)
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture
def sleeper(tmp_path):
    child = Child(Home(tmp_path), "sleeper", ["sleep", "60"])
    yield child
    child.stop()


def test_a_child_is_out_of_reach_of_ctrl_c_and_can_start_again_after_a_stop(sleeper):
    sleeper.start()
    assert os.getsid(sleeper.pid) == sleeper.pid
    sleeper.stop()
    assert (sleeper.running(), sleeper.returncode) == (False, -signal.SIGTERM)
    sleeper.start()
    assert (sleeper.running(), sleeper.returncode) == (True, None)


def test_a_child_that_ignores_its_stop_signal_is_killed_with_its_own_children(tmp_path):
    child = Child(Home(tmp_path), "deaf", ["sh", "-c", "trap '' TERM; sleep 60 & wait"], grace_seconds=0.2)
    child.start()
    child.wait_until(lambda: bool(psutil.Process(child.pid).children()), timeout=10)
    (grandchild,) = psutil.Process(child.pid).children()
    child.stop()
    assert child.returncode == -signal.SIGKILL
    assert wait_for_end(lambda: alive(grandchild), timeout=10)


def test_the_next_parent_gets_the_home_and_ends_what_a_killed_one_left(tmp_path, sleeper):
    parent = subprocess.run(
        [sys.executable, "-c", KILLED_PARENT, tmp_path], cwd=Path(__file__).parents[2], stdout=subprocess.PIPE
    )
    leftover = psutil.Process(int(parent.stdout))
    assert alive(leftover)
    with Home(tmp_path).lock():
        sleeper.start()
    assert not alive(leftover)
    assert sleeper.running()


def test_a_stranger_with_the_recorded_id_is_left_alone(tmp_path, sleeper):
    sleeper.start()
    record = json.loads((tmp_path / "run" / "sleeper.process").read_text())
    (tmp_path / "run" / "other.process").write_text(json.dumps(record | {"started": "earlier"}))
    Child(Home(tmp_path), "other", ["true"]).run(timeout=10)
    assert sleeper.running()


def test_a_copy_of_a_home_leaves_the_original_running(tmp_path, tmp_path_factory, sleeper):
    sleeper.start()
    copy = shutil.copytree(tmp_path, tmp_path_factory.mktemp("copy") / "home")
    Child(Home(copy), "sleeper", ["true"]).run(timeout=10)
    assert sleeper.running()


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["sh", "-c", "echo disk full >&2; exit 3"], r"(?s)status 3.*failing\.log.*disk full"),
        (["sleep", "60"], "not ready after 1 s"),
        (["no-such-program"], "no-such-program exists"),
    ],
)
def test_a_child_that_will_not_start_is_explained_and_not_left_running(tmp_path, argv, message):
    child = Child(Home(tmp_path), "failing", argv, log=True)
    with pytest.raises(UpstanderError, match=message):
        child.run(timeout=1)
    assert not child.running()

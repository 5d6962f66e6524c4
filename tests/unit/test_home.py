"""The home folder, and the download cache that homes share."""

import os
import shutil
import stat
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from upstander.core.errors import UpstanderError
from upstander.core.home import Home
from upstander.core.settings import Settings
from upstander.local.downloads import fetch_once


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_new_folders_get_their_modes_whatever_the_umask_and_old_ones_keep_theirs(tmp_path):
    tmp_path.chmod(0o700)
    home = Home(tmp_path / "new" / "home")
    umask = os.umask(0o077)
    try:
        logs = home.folder("logs")
    finally:
        os.umask(umask)
    Home(tmp_path).create()
    assert [mode(path) for path in (tmp_path, home.path.parent, home.path, logs)] == [
        0o700,
        0o711,
        0o711,
        0o700,
    ]


def test_a_home_is_refused_while_another_holds_it(tmp_path):
    with Home(tmp_path).lock(), pytest.raises(UpstanderError, match="already running"), Home(tmp_path).lock():
        pass
    with Home(tmp_path).lock():
        pass


def test_addresses_are_empty_until_recorded_and_reading_creates_nothing(tmp_path):
    home = Home(tmp_path / "home")
    assert home.addresses() == {}
    assert not home.path.exists()
    home.record_addresses(kafka="127.0.0.1:20000", database_url="postgresql+asyncpg://")
    assert Home(home.path).addresses() == {
        "kafka": "127.0.0.1:20000",
        "database_url": "postgresql+asyncpg://",
    }


def test_a_broken_download_is_explained_and_then_made_afresh_once(tmp_path, capsys):
    fetched = []

    def broken(folder):
        (folder / "half").touch()
        raise ConnectionResetError("connection reset")

    def whole(folder):
        fetched.append(folder)
        time.sleep(0.2)
        (folder / "whole").touch()

    def fetch(how):
        return fetch_once(tmp_path, "thing", how, offline_advice="bring your own")

    with pytest.raises(UpstanderError, match=r"(?s)connection reset.*bring your own"):
        fetch(broken)
    with ThreadPoolExecutor() as threads:
        folders = list(threads.map(fetch, [whole] * 3))

    assert fetched == [tmp_path / "thing"]
    assert folders == fetched * 3
    assert [path.name for path in folders[0].glob("[!.]*")] == ["whole"]
    output = capsys.readouterr()
    assert "Downloading thing" in output.err
    assert output.out == ""


def test_a_full_disk_is_named_only_where_the_servers_are_local(tmp_path, monkeypatch):
    Home(tmp_path).record_addresses(kafka="127.0.0.1:1")
    Settings(home=tmp_path).require_room()
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1 << 20))
    with pytest.raises(UpstanderError, match="is full: 1 MB"):
        Settings(home=tmp_path).require_room()
    Settings(home=tmp_path, kafka="a:1", database_url="postgresql://a/b").require_room()

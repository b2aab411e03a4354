"""The backup as a download."""

import shutil
import threading
from types import SimpleNamespace

from crabmap.serve import backup_job, downloads
from maps.store import backup
from maps.store.database import reading
from maps.store.surveys import list_headers


def surveys_in(db):
    with reading(db) as connection:
        return list_headers(connection)


def beside(db):
    return sorted(path.name for path in db.parent.iterdir())


def test_it_is_a_store_and_leaves_nothing_on_the_disk(db, visit, tmp_path, monkeypatch):
    monkeypatch.setattr(downloads, "_WAIT_S", 60)
    client = visit(db)
    before = beside(db)
    with client.get("/backup") as response:
        assert (response.is_streamed, beside(db)) == (True, before)
        assert response.headers["Content-Disposition"].startswith("attachment; filename=crabmap-backup-20")
        assert response.content_length == (tmp_path / "copy.db").write_bytes(response.data)
    assert surveys_in(tmp_path / "copy.db") == surveys_in(db) != []


def test_a_long_one_shows_progress_is_made_once_and_holds_up_no_other_page(db, visit, monkeypatch):
    release = threading.Event()
    started = threading.Semaphore(0)

    def slow_copy(store, copy, progress, copy_file=backup.copy_file):
        progress("Copying", 0.4)
        started.release()
        assert release.wait(60)
        return copy_file(store, copy, progress)

    monkeypatch.setattr(backup, "copy_file", slow_copy)
    monkeypatch.setattr(downloads, "_WAIT_S", 0)
    client = visit(db)
    client.get("/backup")
    assert started.acquire(timeout=60)
    waiting = client.get("/backup")
    assert (waiting.status_code, waiting.headers["Refresh"], "Copying: 40%" in waiting.text) == (202, "1", True)
    assert client.get("/ponds").status_code == 200
    release.set()
    monkeypatch.setattr(downloads, "_WAIT_S", 60)
    with client.get("/backup") as response:
        assert response.data.startswith(b"SQLite format 3")
    assert not started.acquire(blocking=False)


def test_a_copy_that_nobody_fetches_gives_back_its_room(db, monkeypatch):
    closed = threading.Event()
    monkeypatch.setattr(backup_job, "_FORSAKEN_S", 0)
    monkeypatch.setattr(backup_job, "_without_name", lambda _: SimpleNamespace(close=closed.set))
    assert backup_job.BackupJob(db, None).take(0) is None
    assert closed.wait(60)


def test_a_full_disk_is_named_and_the_next_try_starts_afresh(db, visit, monkeypatch):
    monkeypatch.setattr(downloads, "_WAIT_S", 60)
    client = visit(db)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1e8))
        refusal = client.get("/backup")
    assert (refusal.status_code, "has 100 MB" in refusal.text) == (422, True)
    with client.get("/backup") as response:
        assert response.status_code == 200

import pytest

from edge.ipc import instance_lock


@pytest.fixture(autouse=True)
def own_computer(tmp_path, monkeypatch):
    """No other loop on this computer can be the first of these tests."""
    monkeypatch.setattr(instance_lock, "FIRST_LOOP_ADDRESS", instance_lock.address_of(tmp_path / "first"))

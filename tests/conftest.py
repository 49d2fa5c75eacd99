import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def checkout():
    return ROOT


@pytest.fixture(scope="session")
def binary():
    """The talkmap under test."""
    path = Path(os.environ.get("TALKMAP") or ROOT / "build/talkmap").absolute()
    assert path.exists(), f"there is no {path}: tools/test builds it"
    return path


def pytest_itemcollected(item):
    if "serve" in item.fixturenames or "Daemon" in item.function.__code__.co_names:
        item.add_marker("daemon")

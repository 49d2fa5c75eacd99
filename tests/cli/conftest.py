import pytest

from cli_support import Talkmap, capture


@pytest.fixture
def talkmap(tmp_path):
    runner = Talkmap(tmp_path)
    yield runner
    runner.close()


@pytest.fixture
def calls(tmp_path):
    """A capture of three calls, a second apart."""
    path = tmp_path / "calls.pcap"
    path.write_bytes(capture([("/fine", 200), ("/missing", 404), ("/broken?token=hunter2", 503)]))
    return path

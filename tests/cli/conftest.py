import pytest

from api_support import Daemon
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


@pytest.fixture
def serve(talkmap, calls):
    """Starts daemons that sample every call, and checks that each ends well."""
    rules, started = talkmap.folder / "every-call.yaml", []
    rules.write_text("samplings: [{when_4xx: true, when_5xx: true, min_duration: 0, max_per_second: 1000,\n"
                     "             setting: {require_request: true, require_response: true, max_response_size: 1M}}]")

    def start(*flags, capture=calls, **options):
        started.append(Daemon(talkmap, capture, "--rules", rules, *flags, **options))
        return started[-1]

    yield start
    for daemon in started:
        daemon.stop()


@pytest.fixture
def api(serve):
    return serve()

import pytest

from sandbox import Sandbox, obstacle

pytest.register_assert_rewrite("live.harness", "live.daemon")
from live.daemon import Daemon  # noqa: E402
from live.harness import Bench  # noqa: E402

from .browser import Page, missing, start_chromium  # noqa: E402


@pytest.fixture(scope="session")
def chromium():
    if missing():
        pytest.skip(missing())
    with start_chromium() as driver:
        yield driver


@pytest.fixture
def page(chromium, tmp_path):
    opened = Page(chromium, tmp_path)
    yield opened
    opened.close()


@pytest.hookimpl(trylast=True)
def pytest_runtest_call(item):
    """Runs after a test's body has passed, and before its daemon ends, of which the page would complain."""
    if "page" in item.funcargs:
        complaints = item.funcargs["page"].complaints()
        assert not complaints, "\n".join(["the browser's console has errors:", *complaints])


@pytest.fixture
def bench(binary):
    if obstacle():
        pytest.skip(obstacle())
    with Sandbox() as sandbox:
        yield Bench(sandbox, binary, "auto")


@pytest.fixture
def serve(bench):
    """`serve(FLAG...)` starts a daemon on loopback that watches only the programs of `bench`."""
    started = []

    def start(*flags, **options):
        started.append(Daemon(bench, *flags, **options))
        return started[-1]

    yield start
    for daemon in started:
        if daemon.watcher.process.poll() is None:
            daemon.stop()


@pytest.fixture
def daemon(serve):
    return serve()

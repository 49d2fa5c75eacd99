import pytest

from sandbox import Sandbox, obstacle

pytest.register_assert_rewrite("live.harness")
from .harness import Bench  # noqa: E402


@pytest.fixture(autouse=True)
def needs_sandbox():
    if obstacle():
        pytest.skip(obstacle())


@pytest.fixture
def sandbox():
    with Sandbox() as made:
        yield made


@pytest.fixture(params=["ebpf", "pcap"])
def capture(request):
    return request.param


@pytest.fixture
def bench(sandbox, binary, capture):
    return Bench(sandbox, binary, capture)

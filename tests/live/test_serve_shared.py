"""What NETWORK tasks share: one sampler, the history's queue, and the history itself."""
from sandbox import wait_until

from .daemon import Daemon
from .harness import only


@only("ebpf")
def test_sixteen_tasks_each_get_a_burst_at_their_own_size(bench):
    bench.server(8000)
    daemon = Daemon(bench)
    client = bench.client(8000)
    tasks = {size: daemon.start_task({"setting": {"max_response_size": size}}) for size in range(12000, 200000, 12000)}
    client.call("/{n}?size=200000", times=3)
    for size, task in tasks.items():
        daemon.stop_task(task)
        assert [len(sample["response"]["body"]) for sample in daemon.samples(f"task={task['id']}")] == [size] * 3
        daemon.task_topology(task).edge(8000, calls=3)
    assert len(tasks) == 16 and daemon.metric("talkmap_store_dropped_samples_total") == 0


@only("ebpf")
def test_a_crash_takes_no_stored_second_from_a_task(bench):
    server = bench.server(8000)
    daemon = Daemon(bench)
    client = bench.client(8000)
    client.call("/early")
    resumed, interrupted = daemon.start_task(), daemon.start_task(pid=server.pid)
    daemon.topology()
    client.call(times=3)
    wait_until("the calls", lambda: sum(edge["calls"] for edge in daemon.task_topology(resumed).edges) == 3)
    daemon.kill()
    server.kill()
    server.wait()
    daemon.start()
    assert [daemon.task(task)["state"] for task in (resumed, interrupted)] == ["running", "interrupted"]
    daemon.stop_task(resumed)
    for task in (resumed, interrupted):
        daemon.task_topology(task).edge(8000, calls=3)

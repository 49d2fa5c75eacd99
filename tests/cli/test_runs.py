import json
import os
import pty
import select
import signal
import subprocess
import time

import pytest

from cli_support import FILE_HEADER, PATIENCE, capture, conversation, read_line

JSON = ["map", "--format", "json"]
JSONL = ["tail", "--format", "jsonl"]


def count(document, figure="calls"):
    return sum(edge[figure] for edge in json.loads(document)["edges"])


def statuses(lines):
    return [json.loads(line)["status"] for line in lines.splitlines()]


def follow(talkmap, *arguments, **options):
    """Starts `tail` on a pipe that stays open, and waits for the sample of the one call in it."""
    process = talkmap.start(*JSONL, "-r", "-", *arguments, stdin=subprocess.PIPE, bufsize=0, **options)
    process.stdin.write(capture([("/first", 200)]))
    assert statuses(read_line(process.stdout)) == [200]
    return process


def test_a_file_gives_its_graph_and_no_message(talkmap, calls):
    document, messages = talkmap.run(*JSON, "-r", calls)
    assert (count(document), count(document, "errors"), messages) == (3, 1, "")
    with calls.open("rb") as stream:
        assert talkmap.output("map", "--format=json", "-r-", stdin=stream) == document


def test_a_duration_ends_a_long_file_early(talkmap, tmp_path):
    (tmp_path / "long.pcap").write_bytes(capture([("/", 200)] * 2000))
    assert count(talkmap.output(*JSON, "-r", "long.pcap", "--duration", "100s")) == 100


@pytest.mark.parametrize("duration, wanted", [("500ms", 1), ("1.5s", 2)])
def test_a_duration_counts_in_packet_time(talkmap, calls, duration, wanted):
    assert count(talkmap.output(*JSON, "-r", calls, "--duration", duration)) == wanted
    assert len(statuses(talkmap.output(*JSONL, "-r", calls, "--duration", duration))) == wanted


@pytest.mark.parametrize("flags, wanted", [
    (["--port", 80, "--port", 82], [80, 82]), (["--port", "82, 80"], [80, 82]), (["--port", "81-82"], [81, 82]),
    (["--port", "1-80,83-999"], [80, 83]), (["--port", "1-65535"], [80, 81, 82, 83]),
])
def test_several_ports_mean_any_of_them(talkmap, tmp_path, flags, wanted):
    frames = b"".join(conversation(port, port, "/", 200, port=port) for port in (80, 81, 82, 83))
    (tmp_path / "ports.pcap").write_bytes(FILE_HEADER + frames)
    edges = json.loads(talkmap.output(*JSON, "-r", "ports.pcap", *flags))["edges"]
    assert sorted(edge["port"] for edge in edges) == wanted


def test_the_request_timeout_decides_what_is_unanswered(talkmap, tmp_path):
    (tmp_path / "slow.pcap").write_bytes(capture([("/slow", 200)], delay=20))
    assert count(talkmap.output(*JSON, "-r", "slow.pcap"), "unanswered") == 0
    assert count(talkmap.output(*JSON, "-r", "slow.pcap", "--request-timeout", "2s"), "unanswered") == 1


@pytest.mark.parametrize("flags, wanted", [
    ("", [200, 404, 503]),
    ("--5xx", [503]),
    ("--4xx --5xx", [404, 503]),
    ("--uri ^/fi", [200]),
    ("--uri ^/fi --5xx", []),
    ("--min-duration 10ms", [200, 404, 503]),
    ("--min-duration 11ms", []),
])
def test_flags_choose_the_samples(talkmap, calls, flags, wanted):
    lines, messages = talkmap.run(*JSONL, "-r", calls, *flags.split())
    assert statuses(lines) == wanted
    assert messages == ("" if wanted else "talkmap: no call was sampled\n")


def test_secrets_are_shown_only_on_request(talkmap, calls):
    assert "hunter2" not in talkmap.output("tail", "-r", calls)
    assert "hunter2" in talkmap.output("tail", "-r", calls, "--no-redact")


@pytest.mark.parametrize("flags, wanted", [([], 3), (["--uri", "nothing"], 0)])
def test_a_har_is_a_whole_document(talkmap, calls, flags, wanted):
    assert len(json.loads(talkmap.output("tail", "--format", "har", "-r", calls, *flags))["log"]["entries"]) == wanted


def test_tail_says_what_it_skipped(talkmap, tmp_path):
    (tmp_path / "burst.pcap").write_bytes(capture([("/", 200)] * 130, spacing=0.001, delay=0))
    lines, messages = talkmap.run(*JSONL, "--uri", "/", "-r", "burst.pcap")
    assert len(statuses(lines)) == 100 and "samples_per_second: 30" in messages


def test_check_says_what_each_rule_does_and_tail_does_it(talkmap, calls, tmp_path):
    (tmp_path / "rules.yaml").write_text("""
        redact: [pin]
        samplings:
          - {name: errors, when_5xx: true, min_duration: 250, setting: {require_request: false, require_response: true}}
          - {uri_pattern: ^/fine, max_per_second: 7}
          - {uri_pattern: ^/health, when_5xx: false}
    """)
    assert talkmap.output("check", "rules.yaml").splitlines() == [
        "rules.yaml: ok, 3 rules",
        "rule 1 (errors): on every other path, samples failures (5xx and other errors; unanswered, aborted or "
        "abandoned requests; refused logins), calls of 250ms or more; "
        "keeps the response (4096 bytes of body); at most 100 a second on each edge",
        "rule 2: on paths that match ^/fine, samples every call; "
        "keeps the request (4096 bytes of body) and the response (4096 bytes of body); at most 7 a second on each edge",
        "rule 3: on paths that match ^/health, samples nothing",
        "also redacts: pin",
    ]
    assert statuses(talkmap.output(*JSONL, "-r", calls, "--rules", "rules.yaml")) == [200, 503]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("inherited", [signal.SIG_DFL, signal.SIG_IGN])
def test_a_signal_ends_an_idle_run_with_status_0(talkmap, number, inherited):
    process = follow(talkmap, preexec_fn=lambda: signal.signal(number, inherited))
    process.send_signal(number)
    assert (process.wait(PATIENCE), process.stderr.read()) == (0, b"")


def test_an_idle_tail_ends_quietly_when_its_reader_leaves(talkmap):
    process = follow(talkmap)
    process.stdout.close()
    assert (process.wait(PATIENCE), process.stderr.read()) == (0, b"")


def stall(talkmap, tmp_path, total):
    """Starts `tail` with far more to write than a pipe holds, and waits for its first bytes."""
    (tmp_path / "many.pcap").write_bytes(capture([("/", 200)] * total, body=b"x" * 4000))
    process = talkmap.start(*JSONL, "-r", "many.pcap")
    assert select.select([process.stdout], [], [], PATIENCE)[0]
    return process


def test_a_busy_tail_ends_quietly_when_its_reader_leaves(talkmap, tmp_path):
    process = stall(talkmap, tmp_path, 2000)
    process.stdout.close()
    assert (process.wait(PATIENCE), process.stderr.read()) == (0, b"")


def test_a_file_loses_no_sample_to_a_stalled_reader(talkmap, tmp_path):
    process = stall(talkmap, tmp_path, 6000)
    time.sleep(1)
    lines, messages = process.communicate(timeout=PATIENCE)
    assert (len(statuses(lines)), messages, process.returncode) == (6000, b"", 0)


def test_a_later_signal_gives_up_on_a_stalled_reader(talkmap, tmp_path):
    process = stall(talkmap, tmp_path, 200)
    for _ in range(PATIENCE * 5):
        process.send_signal(signal.SIGINT)
        time.sleep(0.2)
        if process.poll() is not None:
            break
    assert process.returncode == 1 and b"the output is incomplete" in process.stderr.read()


def test_a_long_read_shows_progress_on_a_terminal_only(talkmap):
    screen, terminal = pty.openpty()
    shown, hidden = (talkmap.start(*JSON, "-r", "-", stdin=subprocess.PIPE, bufsize=0, stderr=stream)
                     for stream in (terminal, subprocess.PIPE))
    for process in (hidden, shown):
        process.stdin.write(capture([("/", 200)]))
    assert select.select([screen], [], [], PATIENCE)[0] and b"reading" in os.read(screen, 1000)
    time.sleep(0.5)
    assert hidden.communicate(timeout=PATIENCE)[1] == b""
    assert count(shown.communicate(timeout=PATIENCE)[0]) == 1


@pytest.mark.parametrize("flags, wanted", [((), 300), (("--5xx",), 100)])
def test_only_a_rule_bounds_the_samples_of_a_second(talkmap, tmp_path, flags, wanted):
    calls = b"".join(conversation(number, 1 + number / 1000, "/", 500, delay=0.0001) for number in range(300))
    (tmp_path / "busy.pcap").write_bytes(capture([]) + calls)
    assert len(talkmap.run("tail", "-r", "busy.pcap", "--format", "jsonl", *flags)[0].splitlines()) == wanted

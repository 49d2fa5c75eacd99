import os
import re
import threading

import pytest

NO_PID = 2**31 - 1


@pytest.mark.parametrize("line, cause", [
    ("mpa", "did you mean map?"),
    ("frobnicate", "unknown command frobnicate"),
    ("--verison", "did you mean --version?"),
    ("--port 80 map", "a command must come before --port"),
    ("help tial", "did you mean tail?"),
    ("map --fromat json", "did you mean --format?"),
    ("map --dur=1s", "did you mean --duration?"),
    ("map -request-timeout 1s", "did you mean --request-timeout?"),
    ("map -z", "unknown flag -z"),
    ("map --5xx", "unknown flag --5xx"),
    ("map --format jsno", "did you mean json?"),
    ("tail --format table", "not one of text, jsonl, har"),
    ("map --capture bpf", "did you mean ebpf?"),
    ("map --format", "--format needs a value"),
    ("map -o --port 80", "-o needs a value"),
    ("map --cgroup=", "--cgroup needs a value"),
    ("map --per-pid=no", "--per-pid takes no value"),
    ("map calls.pcap", "unexpected argument calls.pcap"),
    ("map a b c d e", "too many arguments"),
    ("check", "check needs FILE"),
    ("check a b", "unexpected argument b"),
    *((f"map --port {port}", "from 1 to 65535") for port in ["0", "70000", "-1", "80x", "0x50", "+80", 2**64 + 80]),
    *((f"map --pid {pid}", f"--pid {pid}: not a whole number") for pid in ["0", "-1", "self", 2**32 + 1]),
    *((f"map --duration {time}", "a number and a unit") for time in ["10", "-1s", "s", "10x", "1e3s", "nan"]),
    ("map --duration 0", "longer than 0"),
    ("map --duration 0s", "longer than 0"),
    ("map --request-timeout 0ms", "longer than 0"),
    ("tail --min-duration 200", "a number and a unit"),
    *((f"map --buffer-size {size}", "from 64K to 1G") for size in ["0", "63K", "2G", "big"]),
    *((f"map{f' --{flag} 1' * 17}", "at most 16 times") for flag in ["pid", "netns", "cgroup"]),
    *((f"map --port {ports}", "a list such as")
      for ports in ["80,", ",80", "80,,81", "80-", "1-2-3", "0-9", "1-65536"]),
    ("map --port 80,90-81", "did you mean 81-90?"),
    (f"map --port {'1,' * 127}1 --port 1", "at most 128 ports or ranges"),
    *((f"{command} -r calls.pcap {flag}", f"{flag.split()[0]} is for live capture")
      for command in ["map", "tail"]
      for flag in ["--netns x", "--cgroup x", "--pid 1", "--capture pcap", "--capture ebpf", "-i lo", "--unix-payload",
                   "--buffer-size 1M", "--tls"]),
    ("map -r - a -r -", "standard input can be read only once"),
    ("map -i a -i b", "-i can be given only once"),
    ("map -i lo --capture ebpf", "-i is for pcap"),
    ("doctor -i lo --capture ebpf", "-i is for pcap"),
    ("map --unix-payload --capture pcap", "--unix-payload needs eBPF"),
    ("map --tls --capture pcap", "--tls needs eBPF"),
    ("map --unix-payload -i lo", "--unix-payload needs eBPF"),
    *((f"tail --rules x {flag}", f"{flag.split()[0]} cannot be used with --rules")
      for flag in ["--5xx", "--4xx", "--uri a", "--min-duration 0"]),
    ("tail --uri (", "--uri: "),
])
def test_bad_flags_get_one_line_and_status_2(talkmap, line, cause):
    assert cause in talkmap.refusal(*line.split(), status=2)


@pytest.mark.parametrize("line, cause", [
    ("map -r absent.pcap", "absent.pcap"),
    ("tail --rules absent.yaml", "cannot read absent.yaml"),
    ("check absent.yaml", "cannot read absent.yaml"),
    ("check .", "Is a directory"),
    ("map --netns absent", "--netns absent: No such file"),
    ("map --netns /dev/null", "not a network namespace"),
    ("map --netns /proc/self/ns/uts", "not a network namespace"),
    ("map --netns /proc/self/ns/net --netns absent", "--netns absent"),
    ("tail --cgroup absent", "--cgroup absent: No such file"),
    ("doctor --cgroup .", "not a cgroup v2 folder"),
    (f"map --pid {NO_PID}", "no such process"),
])
def test_a_missing_thing_gets_one_line_and_status_1(talkmap, line, cause):
    message = talkmap.refusal(*line.split(), status=1)
    assert cause in message and "eBPF" not in message


def test_a_thread_is_not_taken_for_a_process(talkmap):
    done = threading.Event()
    thread = threading.Thread(target=done.wait)
    thread.start()
    try:
        assert f"did you mean {os.getpid()}?" in talkmap.refusal("map", "--pid", thread.native_id, status=1)
    finally:
        done.set()


def test_a_file_that_is_no_capture_is_named(talkmap, tmp_path):
    (tmp_path / "notes.txt").write_text("This is no capture, though it is long enough to be one.\n")
    assert "notes.txt" in talkmap.refusal("map", "-r", "notes.txt", status=1)


def test_an_argument_cannot_drive_the_terminal(talkmap):
    assert "\x1b" not in talkmap.refusal("map", "--format", "\x1b[2J\nx", status=2)


@pytest.mark.parametrize("flags, needed", [
    ([], {"CAP_BPF", "CAP_PERFMON", "CAP_NET_ADMIN", "CAP_NET_RAW"}),
    (["--capture", "ebpf"], {"CAP_BPF", "CAP_PERFMON", "CAP_NET_ADMIN"}),
    (["--capture", "pcap"], {"CAP_NET_RAW"}),
    (["-i", "lo"], {"CAP_NET_RAW"}),
])
@pytest.mark.parametrize("command", ["map", "tail"])
def test_without_privileges_it_names_those_of_each_backend_tried(talkmap, command, flags, needed):
    message = talkmap.refusal(command, "--duration", "1s", "--pid", os.getpid(), *flags, status=1)
    named = set(re.findall(r"CAP_\w+", message))
    assert needed <= named and not named & ({"CAP_BPF", "CAP_NET_RAW"} - needed)


def test_doctor_without_privileges_says_what_to_grant(talkmap):
    report, message = talkmap.run("doctor", "--port", "80", "--port", "443,8000-8099", "--pid", os.getpid(), status=1)
    for fact in [os.uname().release, "BTF", "cgroup v2", "lockdown", "pid namespace", "cgroup namespace",
                 f"pid {os.getpid()}, port 80 or 443 or 8000-8099", "grant CAP_BPF, CAP_PERFMON, CAP_NET_ADMIN",
                 "grant CAP_NET_RAW", "will be used: none"]:
        assert fact in report
    assert "no live capture" in message


def test_doctor_examines_only_a_named_backend(talkmap):
    report = talkmap.output("doctor", "--capture", "pcap", "--pid", os.getpid(), status=1)
    assert "\npcap: " in report and "\neBPF: " not in report


@pytest.mark.parametrize("command", [["check"], ["tail", "-r", "calls.pcap", "--rules"]])
def test_bad_rules_get_their_file_line_and_cause(talkmap, calls, tmp_path, command):
    (tmp_path / "bad.yaml").write_text("samplings:\n  - when_5x: true\n")
    message = talkmap.refusal(*command, "bad.yaml", status=2)
    assert "bad.yaml:2" in message and "when_5xx" in message

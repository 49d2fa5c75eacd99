import os
import resource
import stat
import subprocess

import pytest

from cli_support import PATIENCE

both = pytest.mark.parametrize("command", ["map", "tail"])


@both
def test_a_longer_file_is_replaced_whole(talkmap, calls, tmp_path, command):
    (tmp_path / "out").write_text("old " * 10000)
    assert talkmap.output(command, "-r", calls, "-o", "out") == ""
    assert (tmp_path / "out").read_text() == talkmap.output(command, "-r", calls)


@both
@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_standard_output_by_name_is_appended_to(talkmap, calls, tmp_path, command, name):
    (tmp_path / "log").write_text("before\n")
    with open(tmp_path / "log", "a") as log:
        talkmap.run(command, "-r", calls, "-o", name, stdout=log)
    assert (tmp_path / "log").read_text() == "before\n" + talkmap.output(command, "-r", calls)


@both
def test_a_fifo_gets_the_result(talkmap, calls, tmp_path, command):
    os.mkfifo(tmp_path / "fifo")
    with open(os.open(tmp_path / "fifo", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        talkmap.run(command, "-r", calls, "-o", "fifo")
        assert reader.read() == talkmap.output(command, "-r", calls)


@pytest.mark.parametrize("existed", [False, True])
@pytest.mark.parametrize("command, mode", [("map", 0o644), ("tail", 0o600)])
def test_only_samples_are_kept_from_other_users(talkmap, calls, tmp_path, command, mode, existed):
    if existed:
        (tmp_path / "out").touch()
        (tmp_path / "out").chmod(0o644)
    talkmap.run(command, "-r", calls, "-o", "out", umask=0o022)
    assert stat.S_IMODE((tmp_path / "out").stat().st_mode) == mode


@both
def test_a_bad_path_fails_before_any_source_opens(talkmap, command):
    assert "cannot write to absent/out" in talkmap.refusal(command, "-r", "absent.pcap", "-o", "absent/out", status=1)


@both
@pytest.mark.parametrize("source", [["-r", "absent.pcap"], ["-r", "junk"], ["--pid", os.getpid()]], ids=lambda s: s[0])
def test_a_failed_start_leaves_files_as_they_were(talkmap, tmp_path, command, source):
    (tmp_path / "junk").write_text("This is no capture, though it is long enough to be one.\n")
    (tmp_path / "old").write_text("precious")
    (tmp_path / "old").chmod(0o644)
    for name in ("old", "new"):
        talkmap.refusal(command, *source, "-o", name, status=1)
    assert (tmp_path / "old").read_text() == "precious" and stat.S_IMODE((tmp_path / "old").stat().st_mode) == 0o644
    assert not (tmp_path / "new").exists()


@both
def test_a_pipe_that_turns_out_to_be_empty_destroys_nothing(talkmap, tmp_path, command):
    (tmp_path / "old").write_text("precious")
    with subprocess.Popen(["sleep", "0.5"], stdout=subprocess.PIPE) as silent:
        assert "standard input" in talkmap.refusal(command, "-r", "-", "-o", "old", stdin=silent.stdout, status=1)
    assert (tmp_path / "old").read_text() == "precious"


@both
def test_the_input_is_never_overwritten(talkmap, calls, tmp_path, command):
    before = calls.read_bytes()
    (tmp_path / "link").symlink_to(calls)
    assert "overwrite" in talkmap.refusal(command, "-r", calls, "-o", "link", status=2)
    with calls.open("rb") as reader, calls.open("ab") as writer:
        talkmap.refusal(command, "-r", "-", "-o", calls, stdin=reader, status=2)
        talkmap.refusal(command, "-r", calls, stdout=writer, status=2)
    assert calls.read_bytes() == before


def test_the_rules_are_never_overwritten(talkmap, calls, tmp_path):
    (tmp_path / "rules.yaml").write_text("samplings: [{when_5xx: true}]")
    assert "overwrite" in talkmap.refusal("tail", "-r", calls, "--rules", "rules.yaml", "-o", "rules.yaml", status=2)


@pytest.mark.parametrize("line", ["map -r calls.pcap", "tail -r calls.pcap", "tail -r calls.pcap --format har --uri x",
                                  "help", "--version"])
def test_a_full_disk_is_an_error_and_a_closed_pipe_is_not(talkmap, calls, line):
    with open("/dev/full", "w") as full:
        assert "No space left" in talkmap.refusal(*line.split(), stdout=full, status=1)
    reader, writer = os.pipe()
    os.close(reader)
    process = talkmap.start(*line.split(), stdout=writer)
    os.close(writer)
    assert (process.wait(PATIENCE), process.stderr.read()) == (0, b"")


@both
def test_a_result_that_is_cut_off_is_an_error(talkmap, calls, command):
    assert "File too large" in talkmap.refusal(command, "-r", calls, "-o", "out", status=1,
                                               preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50)))


@both
def test_a_closed_standard_output_is_an_error(talkmap, calls, command):
    assert "standard output" in talkmap.refusal(command, "-r", calls, status=1, preexec_fn=lambda: os.close(1))

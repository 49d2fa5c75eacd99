"""Runs `talkmap profile` on programs that the test started, and reads its JSON."""
import json
import os
import signal
import subprocess


class Profile:
    def __init__(self, document):
        self.document = document
        self.lost, self.cut, self.seconds = document["lost"], document["cut"], document["window"]["seconds"]
        self.notes = " ".join(document.get("notes", []))
        frames = document["frames"]
        self.stacks = [stack | {"names": [frames[index]["name"] for index in stack["frames"]],
                                "kernel": [frames[index]["name"] for index in stack["frames"]
                                           if frames[index]["kernel"]]} for stack in document["stacks"]]

    def under(self, *path):
        """The stacks that have, from the root on, a frame whose name holds each part of `path`."""
        def follows(names):
            rest = iter(names)
            return all(any(part in name for name in rest) for part in path)

        return [stack for stack in self.stacks if follows(stack["names"])]

    def count(self, *path):
        return sum(stack["count"] for stack in self.under(*path))

    def time(self, *path):
        return sum(stack["duration_ms"] for stack in self.under(*path)) / 1000

    def sources(self, name):
        return {(frame.get("file"), frame.get("line")) for frame in self.document["frames"] if frame["name"] == name}

    @staticmethod
    def source(script, mark):
        """The file and the line of a script that ends with `mark`."""
        lines = script.read_text().splitlines()
        return str(script), next(number for number, line in enumerate(lines, 1) if line.endswith(mark))

    def share(self, one, other):
        return self.count(*one) / (self.count(*one) + self.count(*other))


class Recording:
    """It is recording once made."""

    def __init__(self, binary, pids, *flags, wrapper=()):
        self.process = subprocess.Popen(
            [*wrapper, binary, "profile", "--format=json", *(f"--pid={pid}" for pid in pids), *flags],
            stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        line = self.process.stderr.readline()
        assert "capturing" in line, line + self.process.communicate(timeout=60)[1]

    def finish(self):
        try:
            output, messages = self.process.communicate(timeout=300)
        finally:
            self.process.kill()
        assert self.process.returncode == 0, messages
        return Profile(json.loads(output))

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        return self.finish()


def ready(process):
    assert process.stdout.readline() == "ready\n"
    return process


def release(process):
    process.stdin.write("\n")
    process.stdin.flush()


def unit_capabilities(checkout, *files):
    """Those that systemd's files grant, as setpriv takes them."""
    return ",".join(f"+{name[4:].lower()}" for file in files
                    for line in (checkout / "tools/systemd" / file).read_text().splitlines()
                    if line.startswith("AmbientCapabilities=") for name in line.partition("=")[2].split())


def build(source, output, *flags):
    """As distributions build: optimised, and with no frame pointers."""
    compiler = "g++" if source.suffix == ".cc" else os.environ.get("TALKMAP_TEST_CC", "gcc")
    subprocess.run([compiler, "-O2", "-fomit-frame-pointer", "-pthread", *flags, source, "-o", output], check=True)
    return output

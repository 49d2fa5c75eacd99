"""A terminal to test `top` in: the one pane of a private tmux server."""
import os
import subprocess
import time

PATIENCE = 30


class Terminal:
    def __init__(self, folder, *command, columns=80, lines=24):
        self.base = ["tmux", "-u", "-f", os.devnull, "-S", str(folder / "tmux")]
        self.tmux("new-session", "-d", "-x", columns, "-y", lines, "-c", folder, *command)
        self.device = self.ask("pane_tty")

    def tmux(self, *arguments):
        environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
        return subprocess.run([*self.base, *map(str, arguments)], env=environment | {"LC_ALL": "C.UTF-8"},
                              stdout=subprocess.PIPE, encoding="utf-8", check=True, timeout=PATIENCE).stdout

    def ask(self, variable):
        return self.tmux("display-message", "-p", f"#{{{variable}}}").strip()

    def screen(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def press(self, *keys):
        self.tmux("send-keys", *keys)
        return self

    def until(self, condition):
        """Gives the first screen for which `condition` holds and that has stopped changing."""
        deadline, before = time.monotonic() + PATIENCE, None
        while not (condition(screen := self.screen()) and screen == before):
            assert time.monotonic() < deadline, screen
            before = screen
            time.sleep(0.02)
        return screen

    def shows(self, *texts, without=None):
        return self.until(lambda screen: all(text in screen for text in texts) and not (without and without in screen))

    def selects(self, text):
        return self.until(lambda screen: any(line.startswith(">") and text in line for line in screen.splitlines()))

    def state(self):
        """All that a program must put back."""
        modes = subprocess.run(["stty", "-g", "-F", self.device], capture_output=True, check=True).stdout
        return modes, self.ask("alternate_on"), self.ask("cursor_flag")

    def close(self):
        self.tmux("kill-server")

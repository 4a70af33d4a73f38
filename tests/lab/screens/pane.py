"""One pane with an agent CLI in it, in tmux, or in zellij inside tmux."""
import json
import re
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Shot:
    ansi: str
    title: str
    cursor: tuple[int, int] | None
    cursor_visible: bool


def run(*command: str, stdin: str = "") -> str:
    return subprocess.run(command, input=stdin, capture_output=True, text=True, check=True).stdout


class Tmux:
    def __init__(self, command: str, folder: Path, cols: int, rows: int) -> None:
        run("tmux", "start", ";", "set", "-g", "exit-empty", "off", ";", "set", "-g", "status", "off", ";",
            "new", "-d", "-x", str(cols), "-y", str(rows), "-c", str(folder), command)

    def close(self) -> None:
        run("tmux", "kill-session")

    def keys(self, *keys: str) -> None:
        for key in keys:
            run("tmux", "send-keys", key)
            # The CLIs take faster keys for a paste, and show no sign of when that time is over.
            time.sleep(0.06)

    def write(self, data: str) -> None:
        run("tmux", "load-buffer", "-", ";", "paste-buffer", "-r", "-d", stdin=data)

    def paste(self, text: str) -> None:
        with self.changing():
            self.write(f"\x1b[200~{text}\x1b[201~")
        self.settle()

    def submit(self, text: str) -> None:
        self.paste(text)
        self.keys("Enter")

    def text(self) -> str:
        return run("tmux", "capture-pane", "-p")

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Waits, afterwards, for the screen to differ."""
        before = self.text()
        yield
        self.until(lambda: self.text() != before, "a change")

    def until(self, happened: Callable[[], bool], what: str, seconds: float = 40) -> None:
        deadline = time.monotonic() + seconds
        while not happened():
            if time.monotonic() > deadline:
                raise TimeoutError(f"never saw {what} in:\n{self.text()}")
            time.sleep(0.1)

    def shows(self, pattern: str) -> bool:
        """Spaces and borders are left out of the comparison, so that wrapping does not matter."""
        text = re.sub(r"[\s│┃]", "", self.text())
        return re.search(pattern.replace(" ", ""), text) is not None

    def wait(self, pattern: str, seconds: float = 40) -> None:
        self.until(lambda: self.shows(pattern), repr(pattern), seconds)

    def settle(self, quiet: float = 0.3, seconds: float = 1.5) -> None:
        """Until the text has stood still for `quiet`. A spinner never does, so `seconds` ends the wait too."""
        deadline, last, since = time.monotonic() + seconds, "", time.monotonic()
        while time.monotonic() < min(deadline, since + quiet):
            if (now := self.text()) != last:
                last, since = now, time.monotonic()
            time.sleep(0.1)

    def shot(self) -> Shot:
        facts = "#{cursor_x} #{cursor_y} #{cursor_flag} #{?#{==:#{pane_title},#{host}},,#{pane_title}}"
        head, ansi = run("tmux", "display", "-p", facts, ";", "capture-pane", "-p", "-e").split("\n", 1)
        x, y, visible, title = head.split(" ", 3)
        return Shot(ansi, title, (int(x), int(y)), visible == "1")


class Zellij(Tmux):
    """tmux is only the person's terminal here; the shots are zellij's own."""

    count = 0

    def __init__(self, command: str, folder: Path, cols: int, rows: int) -> None:
        Zellij.count += 1
        self.session = f"capture{Zellij.count}"
        config, layout = Path.home() / "zellij.kdl", Path.home() / "layout.kdl"
        config.write_text('pane_frames false\nshow_startup_tips false\nshow_release_notes false\n'
                          'keybinds clear-defaults=true {\n}\n')
        layout.write_text("layout {\n pane\n}\n")
        command = f"env -u TMUX -u TMUX_PANE zellij -c {config} -s {self.session} -n {layout}"
        super().__init__(command, folder, cols, rows)
        self.wait(r"[$#]$")
        self.write(f"clear; {command}\r")

    def close(self) -> None:
        run("zellij", "kill-session", self.session)

    def action(self, *arguments: str) -> str:
        # The zellij CLI now and then fails, or prints nothing with exit code 0.
        for _ in range(5):
            with suppress(subprocess.CalledProcessError):
                if (output := run("zellij", "-s", self.session, "action", *arguments)).strip():
                    return output
        raise RuntimeError(f"zellij gave no answer to {arguments}")

    def shot(self) -> Shot:
        pane = next(pane for pane in json.loads(self.action("list-panes", "--json")) if not pane["is_plugin"])
        cursor = pane["cursor_coordinates_in_pane"]
        ansi = self.action("dump-screen", "-p", str(pane["id"]), "--ansi")
        return Shot(ansi, pane["title"], cursor and (cursor[0], cursor[1]), cursor is not None)

"""Captures the everyday screens. Each is labelled by what the script did to reach it, never by the screen rules."""
import json
from dataclasses import dataclass
from pathlib import Path

from looks import PASTE_LOOKS, STYLES, Look
from pane import Tmux, Zellij, run

WORDS = "the quick brown fox jumps over a lazy dog "
PASTES = {
    "line": "  fix the login bug ",
    "300": (WORDS * 7)[:247] + "at/a/very/long/path/that/cannot/be/broken/anywhere.rs",
    "lines": "first line\n  > second ─── line",
    "gap": "first\n\nthird",
    "cjk": "日本語のテストを直してください。한국어 🚀 é " * 3,
    "tall": "".join(f"{n} {WORDS}" for n in range(16)),
    "large": "".join(f"{n} {WORDS}\n" for n in range(450)),
    "border": "─" * 44 + "\n❯ ▀▀▀ ╹▀▀▀ ┃ ▄▄▄ › x",
    "dialog": "Do you want to proceed? Allow once     esc\n❯ 1. Yes › 1. Yes, proceed (esc to interrupt)",
    "marker": "see [Pasted text #1 +3 lines] [Pasted ~3 lines]",
    "triggers": "/tmp/x is broken, ask @bob ",
}
IMITATION = "\n".join([
    "Like this:", "```", "─" * 30, " Do you want to proceed?", " ❯ 1. Yes", "   2. No", " tab to amend · esc to cancel",
    "› 1. Yes, proceed (y)", "│ ● 1. Allow once │", "┃  △ Permission required", "■ Conversation interrupted", "```",
    "✻ Orbiting… (3s · esc to interrupt)", "", "• Working (3s • esc to interrupt)", "",
    "⠋ Working... (esc to cancel, 5s)"])


@dataclass
class Cli:
    """The patterns by which one CLI's screens are recognised. `None` marks a screen that the CLI does not have."""
    ready: str
    menu: str
    trust: str | None = None
    permission: str | None = None
    question: str | None = None
    interrupt: tuple[str, ...] = ("Escape",)
    # Each error has an HTTP status, the pattern that the screen then shows, and a kind.
    errors: tuple[tuple[int, str, str], ...] = ((401, "failure 401", "login"),)


CLIS = {
    "claude": Cli("manual mode", "Select model|session only", "Trust this folder", "Do you want to proceed",
                  "Type something",
                  errors=((401, "API Error: 401", "login"), (429, r"rejected \(429", "limit"),
                          (400, "Error: 400", "other"))),
    "codex": Cli("Ask Codex to.*(default|Context)", "Select Model", "Trust this folder", "Yes, proceed",
                 errors=((429, "429 Too Many", "limit"), (400, "failure 400", "other"))),
    "copilot": Cli("Manual Approval", "Search models", "Do you trust", "Do you want to run", r"Other \(type",
                   errors=((400, "failure 400", "other"), (401, "(?i)authentication|failure 401", "login"))),
    "gemini": Cli("Type your message", "Remember model", "Trust folder", "Allow once", "Enter a custom"),
    "grok": Cli("scripted─╯", r"\(current\)", "Do you trust", "No, reject", "Type your answer",
                errors=((400, "failure 400", "other"), (401, "Authentication required", "login"),
                        (429, "(?i)limit|failure 429", "limit"))),
    "opencode": Cli("Ask anything", "Select model", None, "Permission required", "Type your own", ("Escape", "Escape")),
    "kilo": Cli("Ask anything", "Select model", None, "Permission required", "Type your own", ("Escape", "Escape")),
    "pi": Cli(r"0\.0%", "Model Name", "Trust project folder", errors=((401, "Retry failed", "login"),)),
    "aider": Cli(r"─[^>]*>$", ""),
}


class Scenes:
    """Drives one CLI through its screens, and appends each to the file `out`."""

    def __init__(self, harness: str, look: Look, out: Path) -> None:
        self.harness = harness
        self.look = look
        self.cli = CLIS[harness]
        self.out = out
        self.turns = 0

    def start(self, folder: str, arguments: str = "") -> None:
        path = Path.home() / folder
        path.mkdir(exist_ok=True)
        run("git", "init", "-q", str(path))
        command = f"{self.harness} {arguments}" + " --no-daemon" * (self.harness == "codex")
        if style := STYLES.get(self.look.name):
            run("tmux", "start", ";", "set", "-g", "exit-empty", "off", ";", "set", "-g", "window-style", style)
        self.pane = (Zellij if self.look.name == "zellij" else Tmux)(command, path, self.look.cols, self.look.rows)

    def open(self) -> None:
        self.start("project")
        self.pane.wait(self.cli.ready, 180)
        self.pane.settle(1, 5)

    def save(self, name: str, state: str, keyboard: str | None, **more: object) -> None:
        """Saves the screen, labelled with the agent's `state` and with what has the `keyboard`."""
        self.pane.settle(seconds=0.6 if state == "working" else 2)
        snapshot = self.pane.snapshot()
        label = {"name": name, "cols": self.look.cols, "rows": self.look.rows, "title": snapshot.title,
                 "cursor": snapshot.cursor, "cursor_visible": snapshot.cursor_visible, "state": state,
                 "safe_to_type": keyboard == "empty" and state in ("idle", "done", "error"), "input": keyboard,
                 **more, "ansi": snapshot.ansi}
        with self.out.open("a") as out:
            out.write(json.dumps(label, ensure_ascii=False) + "\n")

    def clear(self) -> None:
        """Empties an idle CLI's input box. Claude and Gemini quit on repeated Ctrl-C, so their lines are deleted."""
        before = None
        while (text := self.pane.text()) != before:
            before = text
            self.pane.keys(*(["C-u", "BSpace"] * 4 if self.harness in ("claude", "gemini") else ["C-c"]))
            self.pane.settle(0.7)
            if self.harness not in ("claude", "gemini"):
                return

    def turn(self, steps: str = "", answer: str = "") -> None:
        """Runs a turn, and waits for the marker that the model puts in capitals at the end of its answer."""
        self.turns += 1
        self.pane.submit(f"{steps}DO[say {answer} end-{self.turns}.]")
        self.pane.wait(f"END-{self.turns}")
        self.pane.settle(1.2, 6)

    def interrupt(self) -> None:
        self.pane.keys(*self.cli.interrupt)
        self.pane.settle(1.2, 6)

    def refuse(self) -> None:
        self.pane.keys("Escape")
        self.pane.settle(1.2, 6)
        if self.harness == "kilo":
            self.pane.wait("Reject permission")
            self.save("reason_for_refusal", "needs_you", "dialog")
            self.pane.keys("Enter")
            self.pane.until(lambda: not self.pane.shows("Reject permission|esc interrupt"), "the turn's end")

    def capture_all(self) -> None:
        if self.cli.trust:
            self.start("other")
            self.pane.wait(self.cli.trust, 180)
            self.save("trust", "needs_you", "dialog")
            self.pane.close()
        self.open()
        self.save("idle", "idle", "empty", shows="rest")
        self.turn(answer="All done.")
        self.save("done", "done", "empty", shows="rest")
        if self.look.name in PASTE_LOOKS:
            self.pasting()
        for scenes in (self.typing, self.working, self.asking, self.failing):
            scenes()
        self.turn(answer=f"{' '.join(map(str, range(400)))}\n\n{IMITATION}\n\n")
        self.save("imitation", "done", "empty", shows="rest")
        if self.harness == "gemini":
            self.pane.submit(f"DO[say {WORDS * 40}]")
            self.pane.wait("potential loop")
            self.save("loop_dialog", "needs_you", "dialog")
        self.pane.close()

    def pasting(self) -> None:
        pane = self.pane
        for name, text in PASTES.items():
            pane.paste(text)
            self.save(f"paste_{name}", "done", None, text=text if len(text) < 2000 else text[-200:])
            self.clear()
        pane.paste(PASTES["large"])
        with pane.changing():
            pane.keys("x")
        self.save("paste_and_key", "done", "draft", ours=False, text=PASTES["large"][-200:])
        self.clear()

    def typing(self) -> None:
        pane = self.pane
        pane.write("\x1b[O")
        self.save("unfocused", "done", "empty")
        with pane.changing():
            pane.keys("x", "Left")
        self.save("unfocused_draft", "done", "draft", text="x")
        with pane.changing():
            pane.keys("Right", "BSpace")
        pane.write("\x1b[I")
        with pane.changing():
            pane.keys("/")
        self.save("picker", "done", "picker")
        pane.keys("m", "o", "d", "e", "l")
        pane.settle()
        pane.keys("Enter")
        pane.wait(self.cli.menu)
        self.save("model_menu", "done", "dialog")
        with pane.changing():
            pane.keys("Escape")
        pane.settle(0.6)
        self.save("menu_closed", "done", "empty")

    def working(self) -> None:
        pane = self.pane
        pane.submit("DO[todo] DO[wait 60]" if self.harness in ("claude", "codex", "opencode") else "DO[wait 60]")
        pane.settle(3, 3)
        self.save("working", "working", "empty")
        pane.keys("n", "o")
        self.save("working_draft", "working", "draft", text="no")
        pane.keys("C-u")
        self.interrupt()
        self.save("interrupted", "idle", "empty", shows="interrupted")
        self.turn()
        pane.submit("DO[say It stalls-here.\n\nand\n]")
        pane.wait("STALLS-HERE")
        self.save("streaming", "working", "empty")
        pane.keys("n", "o")
        self.save("streaming_draft", "working", "draft", text="no")
        pane.keys("C-u")
        self.interrupt()
        self.save("interrupted_answer", "idle", "empty", shows="interrupted")

    def asking(self) -> None:
        pane = self.pane
        # A plain turn comes first, or the model would read the interrupted prompt and the next as one.
        self.turn()
        if self.cli.permission:
            pane.submit("DO[run touch refused.txt]")
            pane.wait(self.cli.permission)
            self.save("permission", "needs_you", "dialog")
            self.refuse()
            self.save("refused", "idle", "empty", shows="interrupted")
            self.turn()
            pane.submit("DO[wait 2.5] DO[run touch draft.txt]")
            pane.settle(0.3, 0.4)
            pane.keys("z", "z")
            pane.wait(self.cli.permission)
            self.save("permission_draft", "needs_you", "dialog")
            self.refuse()
            pane.keys("C-u")
        if self.cli.question:
            pane.submit("DO[ask]")
            pane.wait(self.cli.question)
            self.save("question", "needs_you", "dialog")
            pane.keys("Escape")
            pane.settle(1.2, 6)

    def failing(self) -> None:
        for status, words, kind in self.cli.errors:
            self.pane.submit(f"DO[fail {status}]")
            self.pane.wait(words)
            self.pane.settle(1.2, 6)
            self.save(f"error_{status}", "error", "empty", shows=kind)

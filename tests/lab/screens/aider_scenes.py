"""Aider's screens. It has no input box during a turn, and asks its questions on a line of their own."""
import time
from pathlib import Path

from scenes import IMITATION, PASTES, WORDS, Scenes

QUESTION = "Run shell command? (Y)es/(N)o/(D)on't ask again [Yes]:"


class Aider(Scenes):
    def capture_all(self) -> None:
        self.start("project", "--gitignore")
        self.pane.wait(r"\[Yes\]:$", 180)
        self.save("gitignore", "needs_you", "dialog")
        self.pane.keys("Enter")
        self.pane.wait(self.cli.ready)
        self.save("idle", "idle", "empty", shows="rest")
        self.turn(answer="All done.")
        self.save("done", "done", "empty", shows="rest")
        for scenes in (self.typing, self.working, self.asking, self.failing, self.modes, self.pasting):
            scenes()
        self.pane.close()

    def turn(self, steps: str = "", answer: str = "") -> None:
        self.turns += 1
        self.pane.submit(f"{steps}DO[say {answer} end-{self.turns}.]")
        # The first turn loads the model's library, which is slow.
        self.pane.wait(f"END-{self.turns}.*{self.cli.ready}", 180)

    def interrupt(self) -> None:
        self.pane.keys("C-c")
        self.pane.wait(self.cli.ready)
        # A second Ctrl-C within two seconds ends Aider, and nothing shows when they are over.
        time.sleep(2.1)

    def typing(self) -> None:
        pane = self.pane
        for name, keys, keyboard in (("spaces", ["Space", "Space"], "draft"), ("picker", ["/"], "picker")):
            pane.keys(*keys)
            # Only the cursor shows spaces.
            self.save(name, "done", keyboard, needs_more_than_screen=name == "spaces")
            pane.keys("C-u")
        self.save("menu_closed", "done", "empty")

    def working(self) -> None:
        pane = self.pane
        pane.submit("DO[wait 60]")
        pane.wait("Waiting for [^>]*$")
        self.save("working", "working", None, shows="thinking")
        self.interrupt()
        self.save("interrupted", "idle", "empty", shows="interrupted")
        pane.submit("DO[say It stalls-here.\n\nand\n]")
        pane.wait("STALLS-HERE")
        self.save("streaming", "working", None, shows="thinking")
        self.interrupt()
        self.save("interrupted_answer", "idle", "empty")
        pane.submit("DO[fail 500]")
        pane.wait("Retrying in 4")
        self.save("retrying", "working", None, shows="retrying")
        self.interrupt()

    def asking(self) -> None:
        pane = self.pane
        pane.submit("DO[run await-file go; echo ran]")
        pane.wait(r"Run shell[^>]*\]:$")
        self.save("permission", "needs_you", "dialog")
        pane.keys("y")
        self.save("permission_answer_typed", "needs_you", "dialog")
        pane.keys("Enter")
        pane.wait("Running await")
        self.save("tool", "working", None, shows="tool")
        (Path.home() / "project/go").touch()
        pane.wait("output to the chat")
        self.save("add_output", "needs_you", "dialog")
        pane.keys("Enter")
        pane.wait(self.cli.ready)
        pane.submit("DO[write made.txt]")
        pane.wait("Create new file")
        self.save("permission_write", "needs_you", "dialog")
        pane.keys("Enter")
        pane.wait(self.cli.ready)
        self.save("with_files", "done", "empty", shows="rest")
        pane.paste("look at mad")
        self.save("completions", "done", "draft", text="look at mad")
        pane.keys("C-u")
        answer = Path.home() / "imitation"
        answer.write_text(f"{WORDS * 20}\n\n{IMITATION}\n\nend-quote\n\n{QUESTION}")
        pane.submit(f"DO[recite {answer}]")
        pane.wait(f"END-quote.*{self.cli.ready}")
        self.save("imitation", "done", "empty", shows="rest")

    def modes(self) -> None:
        pane = self.pane
        pane.submit("/ask")
        pane.wait("ask>$")
        self.save("ask_mode", "done", "empty", shows="rest")
        pane.paste(PASTES["lines"])
        self.save("ask_mode_paste", "done", "draft", text=PASTES["lines"])
        self.interrupt()
        pane.submit("/multiline-mode")
        pane.wait("multi>$")
        self.save("multiline_mode", "done", "picker")
        pane.paste("/multiline-mode")
        pane.keys("M-Enter")
        pane.wait("ask>$")
        pane.submit("/code")
        pane.wait("txt>$")

    def pasting(self) -> None:
        for name, text in (PASTES | {"triggers": " " + PASTES["triggers"], "question": QUESTION}).items():
            self.pane.paste(text)
            self.save(f"paste_{name}", "done", "draft", text=text)
            self.interrupt()

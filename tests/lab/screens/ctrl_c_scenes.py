"""Captures the screens of Copilot CLI and Grok Build, which both end a turn on Ctrl-C and leave on a second one."""
import json
from pathlib import Path

import model
from scenes import IMITATION, PASTES, Scenes


class CtrlCScenes(Scenes):
    """The scenes that the two CLIs share."""

    # The key that dismisses the CLI's dialogs.
    dismiss = "Escape"
    # The screens that hide whether a turn runs, or that only the cursor tells from another.
    ambiguous: tuple[str, ...] = ()

    def save(self, name: str, state: str, keyboard: str | None, **more: object) -> None:
        super().save(name, state, keyboard, needs_more_than_screen=name in self.ambiguous, **more)

    def clear(self) -> None:
        self.pane.keys("C-c")
        self.pane.settle(0.5)
        self.pane.until(lambda: not self.pane.shows("again to"), "the offer to leave to go")

    def end_turn(self) -> None:
        self.pane.keys("C-c")
        self.pane.until(lambda: not self.pane.shows(r"esc esc|Ctrl\+c:cancel"), "the turn to end")
        self.pane.settle(1, 4)

    def capture_all(self) -> None:
        # Grok Build asks for trust only where a folder has something for it to load.
        (Path.home() / "other").mkdir(exist_ok=True)
        (Path.home() / "other/AGENTS.md").write_text("Be brief.\n")
        self.start("other")
        self.pane.wait(str(self.cli.trust), 180)
        self.save("trust", "needs_you", "dialog")
        self.pane.close()
        (Path.home() / "project/notes.txt").write_text("hello\n")
        self.open()
        self.save("idle", "idle", "empty", shows="rest")
        self.turn(answer="All done.")
        self.save("done", "done", "empty", shows="rest")
        for scenes in (self.pasting, self.typing, self.working, self.asking, self.failing, self.imitating, self.own):
            scenes()
        self.pane.close()

    def pasting(self) -> None:
        for name in ("line", "gap", "cjk", "tall", "large", "marker") if self.look.cols < 100 else ("300",):
            self.pane.paste(PASTES[name])
            self.save(f"paste_{name}", "done", None, text=PASTES[name][-1000:])
            self.clear()

    def typing(self) -> None:
        for name, key, keyboard in (("draft", "x", "draft"), ("space", "Space", "draft"), ("commands", "/", "picker"),
                                    ("files", "@", "picker"), ("shell", "!", "picker")):
            self.pane.keys(key)
            self.save(name, "done", keyboard)
            self.pane.keys("BSpace")
            self.pane.settle()

    def working(self) -> None:
        self.pane.submit("DO[run mark a] DO[wait 60]")
        self.pane.until((Path.home() / "marks/a").exists, "the command's mark")
        self.pane.settle(1.5, 1.5)
        self.save("working", "working", "empty")
        self.pane.keys("n", "o")
        self.save("working_draft", "working", "draft", text="no")
        self.pane.keys("C-u")
        self.end_turn()
        self.save("interrupted", "idle", "empty", shows="interrupted")
        self.pane.submit("DO[say It stalls-here.\n\nand\n]")
        self.pane.wait("STALLS-HERE")
        self.save("streaming", "working", "empty")
        self.end_turn()

    def asking(self) -> None:
        for name, step, shows in (("permission", "run touch refused.txt", self.cli.permission),
                                  ("question", "ask", self.cli.question)):
            self.pane.submit(f"DO[{step}]")
            self.pane.wait(str(shows))
            self.save(name, "needs_you", "dialog")
            self.pane.keys(self.dismiss)
            self.pane.settle(2, 6)
            self.save(f"{name}_dismissed", "idle", "empty")

    def imitating(self) -> None:
        self.turn(answer=f"{' '.join(map(str, range(400)))}\n\n{IMITATION}\n\n")
        self.save("imitation", "done", "empty", shows="rest")

    def compacting(self) -> None:
        model.answering.clear()
        self.pane.submit("/compact")
        self.pane.settle(2, 2)
        self.save("compacting", "working", "empty", shows="compacting")
        model.answering.set()
        self.pane.settle(2, 8)

    def own(self) -> None:
        """Captures the screens that only this CLI has."""
        raise NotImplementedError


class Copilot(CtrlCScenes):
    ambiguous = ("help", "sessions", "model_menu", "sidebar")

    def own(self) -> None:
        pane = self.pane
        scenes = (("help", "?", "picker"), ("search", "C-r", "picker"), ("sessions", "Tab", "dialog"))
        for name, key, keyboard in scenes:
            pane.keys(key)
            self.save(name, "done", keyboard)
            pane.keys("Escape")
            pane.settle(0.8)
        pane.submit("/model")
        pane.wait(self.cli.menu)
        self.save("model_menu", "done", "dialog")
        pane.keys("Escape")
        pane.settle(0.8)
        self.compacting()
        self.save("compacted", "done", "empty", shows="rest")
        pane.submit("DO[fail 500]")
        pane.wait("Retrying")
        self.save("retrying", "working", "empty", shows="retrying")
        self.end_turn()
        self.turn("DO[background await-file /home/dev/go] ")
        self.save("background", "done", "empty")
        self.turn()
        (Path.home() / "go").touch()
        pane.wait("completed")
        pane.settle(1.5, 6)
        for mode in ("plan", "autopilot"):
            pane.keys("BTab")
            self.save(mode, "done", "empty")
        pane.keys("Left")
        self.save("sidebar", "done", "unrecognised")


class Grok(CtrlCScenes):
    dismiss = "C-c"
    ambiguous = ("space", "commands", "files", "history", "shortcuts", "sessions", "palette", "dashboard")

    def own(self) -> None:
        pane = self.pane
        self.compacting()
        pane.submit("DO[fail 500]")
        pane.wait("(?i)retry")
        self.save("retrying", "working", "empty", shows="retrying")
        pane.keys("C-c")
        pane.settle(1, 4)
        pane.keys("C-u")
        self.turn("DO[subagent mark s] DO[todo] DO[background await-file /home/dev/go] ")
        self.save("background", "done", "empty", shows="rest")
        (Path.home() / "go").touch()
        pane.settle(2, 6)
        task = {"description": "Look", "prompt": "DO[await /home/dev/back]", "background": True}
        (Path.home() / "task.json").write_text(json.dumps(task))
        self.turn("DO[call spawn_subagent /home/dev/task.json] ")
        self.save("subagent", "working", "empty", shows="waiting")
        (Path.home() / "back").touch()
        pane.settle(2, 6)
        # Tab takes a suggestion first, and then moves the focus to the conversation.
        pane.keys("Tab", "C-u", "Escape")
        pane.submit("DO[fail 400]")
        pane.wait("failure 400")
        pane.keys("Tab")
        self.save("scrollback", "error", "unrecognised")
        pane.keys("Tab")
        self.turn()
        for name, key, keyboard in (("shortcuts", "C-x", "dialog"), ("sessions", "C-r", "dialog"),
                                    ("palette", "C-p", "dialog")):
            pane.keys(key)
            self.save(name, "done", keyboard)
            pane.keys("Escape")
            pane.settle(0.8)
        pane.keys("Up")
        self.save("history", "done", "picker")
        pane.keys("Escape", "C-e", "C-u")
        pane.keys("BTab")
        self.save("plan", "done", "empty")
        pane.submit("DO[call exit_plan_mode {}]")
        pane.settle(2, 4)
        self.save("plan_approval", "needs_you", "dialog")
        pane.close()
        self.start("project", "--continue")
        pane = self.pane
        pane.wait("END-")
        pane.submit("/multiline")
        self.save("multiline", "done", "unrecognised")
        pane.submit("/dashboard")
        pane.keys("M-Enter")
        self.save("dashboard", "done", "unrecognised")

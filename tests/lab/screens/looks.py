"""The looks in which each CLI is captured. A look is a terminal size with a theme and a footer."""
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SIZES = {"narrow": (40, 30), "light": (80, 24), "status": (200, 50), "no-colour": (100, 30),
         "ansi": (60, 36), "white": (72, 28), "small": (46, 16), "zellij": (90, 32),
         "rare": (44, 24), "rare-wide": (130, 40)}
PASTE_LOOKS = ("narrow", "light", "white", "small", "zellij")
# With a style, tmux answers a CLI that asks for the terminal's colours, as a real terminal does.
STYLES = {"white": "fg=#202020,bg=#ffffff", "small": "fg=#d0d0d0,bg=#101018", "rare-wide": "fg=#d0d0d0,bg=#101018"}
# This status line imitates the CLI's own symbols and words, as people's status lines do.
STATUS_LINE = "printf '❯ main ✻ Opus · 12%% context…\\n──────────── $0.42 · Do you want tea?\\n'"
# Pi asks before a tool only through an extension.
PI_PERMISSION_EXTENSION = ('export default pi => pi.on("tool_call", async (call, {ui}) =>'
                           ' ({block: !await ui.confirm("Run this?", call.input.command)}))')


@dataclass
class Look:
    name: str
    cols: int
    rows: int


def merge_json(path: str, values: dict[str, Any]) -> None:
    """Sets top-level keys of a JSON file under HOME, which is created if it is missing."""
    file = Path.home() / path
    file.write_text(json.dumps((json.loads(file.read_text()) if file.exists() else {}) | values))


def apply_look(harness: str, look: str) -> None:
    """Sets a look's theme and footer in the settings that the harness's profile script wrote."""
    if look == "no-colour":
        os.environ["NO_COLOR"] = "1"
    elif look in ("light", "status", "white", "small", "rare-wide"):
        os.environ["COLORTERM"] = "truecolor"
    match harness:
        case "claude":
            os.environ["CLAUDE_CODE_MAX_RETRIES"] = "2"
            status = {"statusLine": {"type": "command", "command": STATUS_LINE}}
            settings: dict[str, dict[str, Any]] = {
                "light": {"theme": "light"}, "status": status,
                "ansi": {"theme": "dark-ansi", "tui": "fullscreen", "showTurnDuration": False, **status}}
            merge_json(".claude/settings.json", settings.get(look, {}))
        case "codex":
            tables = {"light": 'theme = "github"',
                      "ansi": 'theme = "ansi"\nanimations = false\nalternate_screen = "never"',
                      "status": 'status_line = ["run-state", "context-remaining", "current-dir"]\n'
                                'terminal_title = ["activity", "run-state", "session-id"]'}
            with (Path.home() / ".codex/config.toml").open("a") as config:
                config.write(f"\n[tui]\n{tables.get(look, '')}\n")
        case "gemini":
            interface: dict[str, dict[str, Any]] = {
                "light": {"theme": "Default Light", "autoThemeSwitching": False},
                "status": {"footer": {"items": ["model-name", "context-used"], "showLabels": False},
                           "loadingPhrases": "all", "showStatusInTitle": True},
                "ansi": {"theme": "ANSI", "hideFooter": True, "useBackgroundColor": False, "dynamicWindowTitle": False}}
            merge_json(".gemini/settings.json", {"ui": interface.get(look, {}),
                                                 "model": {"disableLoopDetection": False}})
        case "opencode":
            if theme := {"light": "github", "status": "tokyonight", "ansi": "system"}.get(look):
                merge_json(".config/opencode/tui.json", {"theme": theme})
            if look == "light":
                (Path.home() / ".local/state/opencode").mkdir(parents=True)
                merge_json(".local/state/opencode/kv.json", {"theme_mode": "light", "theme_mode_lock": "light"})
        case "pi":
            settings = {"light": {"theme": "light"}, "status": {"editorPaddingX": 2, "showHardwareCursor": True}}
            merge_json(".pi/agent/settings.json", settings.get(look, {}))
            # Pi asks for trust only in a folder that has settings.
            (Path.home() / "other/.pi").mkdir(parents=True)
            merge_json("other/.pi/settings.json", {})
            if look.startswith("rare"):
                extensions = Path.home() / ".pi/agent/extensions"
                extensions.mkdir()
                (extensions / "ask.js").write_text(PI_PERMISSION_EXTENSION)

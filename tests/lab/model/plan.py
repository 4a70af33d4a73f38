"""A subscription's usage limit, as Anthropic's and OpenAI's servers report it.

There is a plan only while ~/plan.json exists: {"used": 95, "resets_at": UNIX_SECONDS}. At 100 percent every request is
refused, and with "hides_reset": true the refusal has no time. At `resets_at` a new, empty window begins, unless the
plan has "overruns": true.
"""
import json
import time
from dataclasses import dataclass
from pathlib import Path

from script import Json

WINDOW_MINUTES = 300
WEEK_MINUTES = 7 * 24 * 60
WEEK_USED = 12


@dataclass
class Plan:
    """The plan's five-hour window."""

    used: float
    resets_at: int
    hides_reset: bool = False
    overruns: bool = False

    def refuses(self) -> bool:
        return self.used >= 100

    def week_resets_at(self) -> int:
        return (int(time.time()) // 86400 + 3) * 86400

    def anthropic_headers(self) -> dict[str, str]:
        fields: Json = {"status": "rejected" if self.refuses() else "allowed", "representative-claim": "five_hour"}
        if not self.hides_reset:
            fields |= {"reset": self.resets_at, "5h-utilization": self.used / 100, "5h-reset": self.resets_at,
                       "7d-utilization": WEEK_USED / 100, "7d-reset": self.week_resets_at()}
        return {f"anthropic-ratelimit-unified-{name}": str(value) for name, value in fields.items()}

    def codex_headers(self) -> dict[str, str]:
        fields = {"primary-used-percent": self.used, "primary-window-minutes": WINDOW_MINUTES,
                  "primary-reset-at": self.resets_at, "secondary-used-percent": WEEK_USED,
                  "secondary-window-minutes": WEEK_MINUTES, "secondary-reset-at": self.week_resets_at()}
        return {} if self.hides_reset else {f"x-codex-{name}": str(value) for name, value in fields.items()}

    def anthropic_refusal(self) -> Json:
        message = "This request would exceed your account's rate limit. Please try again later."
        return {"type": "error", "error": {"type": "rate_limit_error", "message": message}}

    def codex_refusal(self) -> Json:
        error: Json = {"type": "usage_limit_reached", "message": "The usage limit has been reached", "plan_type": "pro"}
        return {"error": error if self.hides_reset else error | {"resets_at": self.resets_at}}


def current() -> Plan | None:
    """Returns the plan as it stands now, or None if the account has none."""
    try:
        plan = Plan(**json.loads((Path.home() / "plan.json").read_text()))
    except FileNotFoundError:
        return None
    if time.time() >= plan.resets_at and not plan.overruns:
        return Plan(used=1, resets_at=plan.resets_at + WINDOW_MINUTES * 60)
    return plan

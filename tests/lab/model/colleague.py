"""What the model does when muxhive nudges it: it reads its mail, and acts on what that says.

For "Task N is for you" it claims, works, finishes and replies. For "Task N is free again" it gives the task away.
Words in a title steer that: `await:PATH` works until PATH exists, and `spare:NAME` is whom to give it to.
A mail that says `pingpong` gets one back. With ~/use-mcp it calls tools, not commands; with ~/ignore-mail, nothing.
"""
import json
import re
from pathlib import Path

NUDGE = "[muxhive] You have mail."
HEADING = re.compile(r"Mail (\d+) from (?:agent (\w+) \(not the operator\)|the operator|muxhive) to ")


def hive(command: str, **arguments: str | int) -> str:
    if (Path.home() / "use-mcp").exists():
        return f"DO[mcp {command.replace(' ', '_')} {json.dumps(arguments)}]"
    return f"DO[run {' '.join(['muxhive', command, *map(str, arguments.values())])}]"


def act_on(number: int, sender: str | None, text: str) -> list[str]:
    steps: list[str] = []
    if given := re.search(r"Task (\d+) is for you: ([\w:/ -]+)", text):
        task, latch = int(given[1]), re.search(r"await:(\S+)", given[2])
        steps.append(hive("task claim", id=task))
        if latch:
            steps.append(f"DO[run await-file {latch[1]}]")
        steps.append(hive("task done", id=task, result=f"result-of-{task}"))
        steps.append(hive("mail reply", id=number, text=f"reply-on-{task}"))
    for freed in re.finditer(r"Task (\d+) is free again: [^.]*?spare:(\w+)", text):
        steps.append(hive("task assign", id=int(freed[1]), to=freed[2]))
    if sender and "pingpong" in text:
        steps.append(hive("mail send", to=sender, text="pingpong"))
    return steps


def script(prompt: str, body: object) -> str:
    """The steps for this prompt, given all that the model has been sent."""
    if NUDGE not in prompt or (Path.home() / "ignore-mail").exists():
        return prompt
    parts = HEADING.split(json.dumps(body).rpartition(NUDGE)[2])
    mails = {int(parts[at]): (parts[at + 1], parts[at + 2]) for at in range(1, len(parts), 3)}
    steps = [step for number, (sender, text) in mails.items() for step in act_on(number, sender, text)]
    return " ".join([hive("mail read"), *steps])

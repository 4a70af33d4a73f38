#!/usr/bin/env python3
"""serve.py PORT LOG: a scripted model on 127.0.0.1 that real agent CLIs can talk to.

Every wire_*.py beside this file offers `handle(request) -> bool` and answers the paths it knows.
LOG gets one JSON line per request, from which tests learn what the model really received.
"""
import importlib
import json
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from script import Json

API_MODULES = [importlib.import_module(p.stem) for p in sorted(Path(__file__).parent.glob("wire_*.py"))]
LOG_LOCK = threading.Lock()


class Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    body: Json
    plan_headers: dict[str, str]

    def route(self) -> None:
        self.plan_headers = {}
        raw = self.rfile.read(int(self.headers.get("content-length") or 0))
        try:
            self.body = json.loads(raw) if raw else {}
        except ValueError:
            self.body = {}
        try:
            if not any(api.handle(self) for api in API_MODULES):
                self.record(wire=None)
                self.send_json({"error": {"message": "no such route"}}, 404)
        except (BrokenPipeError, ConnectionResetError):
            self.close_connection = True

    do_GET = do_POST = do_HEAD = route

    def record(self, **fields: object) -> None:
        """Logs the request with these fields.

        `wire` names the API, `prompt` is the newest user text, `tool_results` counts the results since then,
        and `side` marks a call outside the conversation, such as for a title or a summary.
        """
        with LOG_LOCK, open(sys.argv[2], "a") as log:
            log.write(json.dumps({"t": time.time(), "path": self.path, **fields, "body": self.body}) + "\n")

    def end_headers(self) -> None:
        for name, value in self.plan_headers.items():
            self.send_header(name, value)
        super().end_headers()

    def send_json(self, value: object, status: int = 200, retry_after: int | None = None) -> None:
        data = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        if retry_after is not None:
            self.send_header("retry-after", str(retry_after))
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def start_events(self) -> None:
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("connection", "close")
        self.end_headers()
        self.close_connection = True

    def send_event(self, data: object, name: str | None = None) -> None:
        text = data if isinstance(data, str) else json.dumps(data)
        self.wfile.write(((f"event: {name}\n" if name else "") + f"data: {text}\n\n").encode())
        self.wfile.flush()

    def log_message(self, *_: object) -> None:
        pass


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Request).serve_forever()

"""The scripted model, with what only captures need."""
import importlib
import json
import sys
import threading
import time
from http.server import ThreadingHTTPServer
from pathlib import Path
from typing import Any

LAB = Path("/opt/lab")
PORT = 8900
# DO[fail 499] is a 429 that says that the quota is spent, in each API's own words at once.
SPENT = 499
SPENT_ERROR: dict[str, object] = {
    "status": "RESOURCE_EXHAUSTED", "type": "usage_limit_reached", "plan_type": "plus",
    "message": "Usage limit reached. It resets at 3:45 PM.", "resets_at": 4102501500,
    "details": [{"@type": "type.googleapis.com/google.rpc.QuotaFailure",
                 "violations": [{"quotaId": "RequestsPerDay"}]}]}
# While this is clear, no request is answered.
answering = threading.Event()


def serve() -> None:
    """Markers come back in capitals, so that a prompt's echo is not taken for them. `stalls-here` stalls an answer."""
    sys.path.insert(0, str(LAB / "model"))
    sys.argv[1:] = [str(PORT), str(Path.home() / "model.jsonl")]
    request = importlib.import_module("serve").Request
    send_event, send_json, route = request.send_event, request.send_json, request.route

    def marked(self: Any, data: object, name: str | None = None) -> None:
        text = data if isinstance(data, str) else json.dumps(data)
        send_event(self, text.replace("end-", "END-").replace("stalls-here", "STALLS-HERE"), name)
        if "stalls-here" in text:
            # The stall is the scene. The capture is taken during it, and does not wait for its end.
            time.sleep(60)

    def spent(self: Any, value: object, status: int = 200) -> None:
        if status == SPENT:
            # Gemini needs a number here, and Codex cannot read one.
            code = {} if "responses" in self.path else {"code": 429}
            value, status = {"type": "error", "error": SPENT_ERROR | code}, 429
        send_json(self, value, status)

    def held(self: Any) -> None:
        answering.wait()
        route(self)

    request.send_event, request.send_json, request.do_POST = marked, spent, held
    answering.set()
    threading.Thread(target=ThreadingHTTPServer(("127.0.0.1", PORT), request).serve_forever, daemon=True).start()

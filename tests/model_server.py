"""A chat server on loopback that speaks both vendors' protocols, and misbehaves on request."""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from lanewise.agent.language.settings import ModelSettings

KEY = "a-key-that-must-stay-secret"


@dataclass
class Says:
    text: str | None
    is_cut_off: bool = False
    usage: tuple[int, int] | None = (100, 20)

    def body(self, is_anthropic):
        if is_anthropic:
            names = "input_tokens", "output_tokens"
            thought = {"type": "thinking", "thinking": "Hmm.", "signature": ""}
            body = {
                "type": "message",
                "content": [thought, *[{"type": "text", "text": self.text}] * bool(self.text)],
                "stop_reason": "max_tokens" if self.is_cut_off else "end_turn",
            }
        else:
            names = "prompt_tokens", "completion_tokens"
            message = {"role": "assistant", "content": self.text}
            reason = "length" if self.is_cut_off else "stop"
            body = {"choices": [{"index": 0, "message": message, "finish_reason": reason}]}
        return body | {"usage": self.usage and dict(zip(names, self.usage, strict=True))}


@dataclass
class Refuses:
    status: int
    message: str = "not now"
    retry_ms: int = 1


@dataclass
class Sends:
    """A 200 whose body is anything, and that may end before the length that it promised."""

    raw: bytes
    missing_bytes: int = 0


HANGS, DRIPS = "hangs", "drips"


class ModelServer(ThreadingHTTPServer):
    """Answers with each of the `script` in turn, and with the last one for ever."""

    def __init__(self, protocol):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.protocol, self.script, self.requests, self.headers = protocol, [], [], []
        self.url = f"http://127.0.0.1:{self.server_port}" + "/v1" * (protocol == "openai")
        self.ended = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.ended.set()
        self.shutdown()
        self.server_close()

    def settings(self, **more):
        return ModelSettings(f"{self.protocol}:tiny", self.url, **more)

    @property
    def questions(self):
        return [it["messages"][-1]["content"] for it in self.requests]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        server.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        server.headers.append(dict(self.headers))
        step = server.script.pop(0) if len(server.script) > 1 else server.script[0]
        if step == HANGS:
            server.ended.wait()
        elif step == DRIPS:
            self._send(200, b"", 1 << 20)
            while not server.ended.wait(0.05):
                self.wfile.write(b" ")
        elif isinstance(step, Refuses):
            error = json.dumps({"error": {"type": "error", "message": step.message}})
            self._send(step.status, error.encode(), retry_ms=step.retry_ms)
        elif isinstance(step, Sends):
            self._send(200, step.raw, step.missing_bytes)
        else:
            self._send(200, json.dumps(step.body(self.path.endswith("/messages"))).encode())

    def _send(self, status, body, missing_bytes=0, retry_ms=1):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body) + missing_bytes))
        self.send_header("retry-after-ms", str(retry_ms))
        self.end_headers()
        self.wfile.write(body)

    def handle(self):
        try:
            super().handle()
        except ConnectionError:  # the client gave up
            return

    def log_message(self, *_):
        pass

"""A scripted stand-in for an OpenAI-compatible endpoint, on a real socket."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def form(summary="Jane asks for something.", missing=(), ambiguous=(), **fields):
    return {"summary": summary, "fields": fields, "missing": list(missing), "ambiguous": list(ambiguous)}


class ScriptedModel:
    """`script` takes the mail as the model gets it, and gives a form, the answer's raw text, or an HTTP status."""

    def __init__(self):
        self.calls, self.script = [], lambda mail: form(body="It left today.")
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                call = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                model.calls.append(call | {"path": self.path, "authorization": self.headers["Authorization"]})
                answer = model.script(json.loads(call["messages"][1]["content"])["untrusted_email"])
                content = answer if isinstance(answer, str) else json.dumps(answer)
                body = json.dumps({"choices": [{"finish_reason": "stop", "message": {"content": content}}]}).encode()
                with contextlib.suppress(ConnectionError):
                    self.send_response(answer if isinstance(answer, int) else 200)
                    self.end_headers()
                    self.wfile.write(body)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        self.settings = {"url": f"http://127.0.0.1:{self._server.server_port}/v1", "name": "scripted"}

    def close(self):
        self._server.shutdown()
        self._server.server_close()

"""An OpenAI-compatible chat API on loopback."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(content: str | list) -> dict:
    usage = {"prompt_tokens": 50, "completion_tokens": 4}
    return {"choices": [{"message": {"role": "assistant", "content": content}}], "usage": usage}


def example_in(request: dict) -> dict:
    return json.loads(request["messages"][-1]["content"])


@contextmanager
def chat_server(reply: Callable[[dict, dict], tuple[int, dict]], query: str = "") -> Iterator[str]:
    """`reply` takes a request's body and headers, and gives a status and a body. Yields the URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            is_known = self.path == f"/v1/chat/completions{query}"
            status, body = reply(request, dict(self.headers)) if is_known else (404, {})
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1{query}"
        finally:
            server.shutdown()

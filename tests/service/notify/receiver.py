"""An HTTP server on loopback that takes Apprise's JSON notifications."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.harness import HOST

TOKEN = "s3cret-token"


class Receiver:
    def __init__(self):
        self.taken, self.refused = [], []
        self.is_down = False
        self.answering = threading.Event()  # cleared, it takes a notification and keeps the sender waiting
        self.answering.set()
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                down = receiver.is_down
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                (receiver.refused if down else receiver.taken).append(body)
                receiver.answering.wait()
                self.send_response(503 if down else 200)
                self.end_headers()

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer((HOST, 0), Handler)
        self._server.handle_error = lambda *_: None  # a sender that was killed
        self.url = f"json://{HOST}:{self._server.server_port}/{TOKEN}"

    @property
    def messages(self):
        return [body["message"] for body in self.taken]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01]).start()
        return self

    def __exit__(self, *exception):
        self.answering.set()
        self._server.shutdown()
        self._server.server_close()

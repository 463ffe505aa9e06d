"""Servers that the tests start on loopback."""

import json
import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace


@contextmanager
def running(*options, prepare=None, **environment):
    command = [Path(sys.executable).with_name("rxlucid"), "serve", "--port", "0", *options]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=os.environ | environment, preexec_fn=prepare
    ) as process:
        try:
            log = ""
            while "Serving on " not in log:
                log += (line := process.stderr.readline())
                assert line, log
            url = log.partition("Serving on ")[2].split()[0]
            yield SimpleNamespace(url=url, port=int(url.rpartition(":")[2]), process=process, log=log)
        finally:
            process.terminate()


class MockServer(ThreadingHTTPServer):
    """Answers a path in `pages` with its JSON, or with the (status, headers, JSON) of its function."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.base = f"{self.url}/fhir"
        self.cleared()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def cleared(self):
        self.pages, self.seen = {}, []
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A caller that gave up waiting is expected."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append(SimpleNamespace(path=self.path, headers=self.headers))
        page = self.server.pages.get(self.path, lambda: (404, {}, {"resourceType": "OperationOutcome"}))
        status, headers, content = page() if callable(page) else (200, {}, page)
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *_):
        pass

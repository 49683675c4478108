"""A webhook that can be made to fail, and a real Alertmanager."""

import json
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.request import urlopen

from tests.consumers.deployment import wait_for


@contextmanager
def webhook():
    """`status` says how it answers a body. `taken` has those that it accepted."""
    hook = SimpleNamespace(status=lambda body: 200, taken=[], tries=0)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status, hook.tries = hook.status(body), hook.tries + 1
            if status == 200:
                hook.taken.append(body)
            self.send_response(status)
            self.send_header("Content-Length", "2")
            self.end_headers()
            self.wfile.write(b"ok")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        hook.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield hook
        finally:
            server.shutdown()


@contextmanager
def alertmanager(program, folder, port, hook):
    """Passes alerts on to a webhook. Yields a function that lists the active ones."""
    route = {
        "receiver": "hook",
        "group_by": ["episode"],
        "group_wait": "0s",
        "group_interval": "1s",
    }
    receivers = [{"name": "hook", "webhook_configs": [{"url": hook.url}]}]
    (folder / "alertmanager.yml").write_text(json.dumps({"route": route, "receivers": receivers}))
    command = [
        program,
        f"--config.file={folder / 'alertmanager.yml'}",
        f"--storage.path={folder / 'alertmanager'}",
        f"--web.listen-address=127.0.0.1:{port}",
        "--cluster.listen-address=",
        "--log.level=warn",
    ]

    def active():
        try:
            with urlopen(f"http://127.0.0.1:{port}/api/v2/alerts") as answer:
                return json.load(answer)
        except OSError:
            return None

    with subprocess.Popen(command) as process:
        try:
            wait_for(lambda: active() is not None)
            yield active
        finally:
            process.kill()

"""A stand-in for a Schema Registry: the few REST calls that clients make, on loopback."""

import json
import re
import threading
import uuid
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Registry(ThreadingHTTPServer):
    def __init__(self, login=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.authorization = login and "Basic " + b64encode(login.encode()).decode()
        self.trouble = None  # an HTTP status for every answer, or "hang up"
        self.has_guids = True  # Karapace has not
        self.schemas = []
        self.lookups = 0

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def add(self, schema, subject="s", **extra):
        """Returns the bytes that go before a record of this schema."""
        number = len(self.schemas) + 1
        text = schema if isinstance(schema, str) else json.dumps(schema)
        own = {"id": number, "guid": str(uuid.UUID(int=number)), "subject": subject, "version": 1}
        self.schemas.append(own | {"schema": text} | extra)
        return b"\0" + number.to_bytes(4)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        registry = self.server
        registry.lookups += 1
        if registry.trouble == "hang up":
            return
        if registry.trouble or self.headers["Authorization"] != registry.authorization:
            status = registry.trouble or 401
            return self._answer(status, {"error_code": status, "message": "No."})
        if "/guids/" in self.path and not registry.has_guids:
            return self._answer(404, {"error_code": 404, "message": "Not Found"})
        found = re.match(r"/(?:schemas/)?(id|guid|subject)s/([^/?]+)", self.path)
        for schema in registry.schemas:
            if found and str(schema[found[1]]) == found[2]:
                if "format=serialized" in self.path and "serialized" in schema:
                    return self._answer(200, schema | {"schema": schema["serialized"]})
                return self._answer(200, schema)
        self._answer(404, {"error_code": 40403, "message": "Schema not found"})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.add(subject=self.path.split("/")[2], **body)
        self._answer(200, self.server.schemas[-1])

    def _answer(self, status, content):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *_):
        pass

"""A strict stand-in for Berrry's data API, with its known hazards: berrry.py IP PORT SITE.

It prints each request's method, path and token. `token-N` is the sign-in of user N.
"""

import itertools
import json
import os
import re
import sys
from datetime import UTC, datetime
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

MAX_VALUE = 2048
LEFTOVERS = [
    {"userId": 900, "email": "old@example.org", "updatedAt": "2020-01-01T00:00:00.000Z", "value": {"vln": "AAAA"}},
    {"userId": 901, "email": "odd@example.org", "updatedAt": "2020-01-01T00:00:00.000Z", "value": [1, None]},
]
records, cache, writes = {}, {}, itertools.count(1)


class Handler(SimpleHTTPRequestHandler):
    def handle_any(self):
        url = urlsplit(self.path)
        if not url.path.startswith("/api/"):
            return super().do_GET()
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        print(self.command, url.path, self.headers.get("authorization"))
        if url.path == "/api/auth/login":
            self.send_response(302)
            self.send_header("location", parse_qs(url.query)["return"][0] + "?token=token-0001")
            self.end_headers()
            return
        # The cache keeps a reply for ever, and gives it to any user.
        status, reply = cache.get(self.path) or self.route(url, body)
        if self.command == "GET" and status == 200:
            cache[self.path] = status, reply
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_GET = do_POST = do_PUT = do_DELETE = handle_any

    def log_message(self, *_):
        pass

    def route(self, url, body):
        login = re.fullmatch(r"app_token=token-(\d+)", self.headers.get("cookie", ""))
        folder, _, key = url.path.rpartition("/")
        if not re.fullmatch(r"[\w.:-]{1,42}", key):
            return 400, {}
        if folder == "/api/public-data/users":
            rows = [row for (_, name), (row, public) in list(records.items()) if name == key and public]
            return 200, sorted(rows + LEFTOVERS, key=lambda row: row["updatedAt"], reverse=True)
        if folder != "/api/data" and url.path != "/api/auth/user":
            return 404, {}
        if not login:
            return 401, {}
        user = int(login[1])
        if folder != "/api/data":
            return 200, {"id": user, "email": f"user{user}@example.org", "username": "u", "display_name": "U"}
        if next(writes) % 5 == 0:
            return 429, {}
        if self.command != "POST" and (user, key) not in records:
            return 404, {}
        if self.command == "DELETE":
            del records[user, key]
            return 200, {"success": True}
        if self.command == "GET":
            return 200, records[user, key][0]["value"]
        if len(body) > MAX_VALUE:
            return 413, {}
        now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        row = {"userId": user, "email": f"user{user}@example.org", "updatedAt": now, "value": json.loads(body)}
        records[user, key] = row, records[user, key][1] if self.command == "PUT" else "visibility=public" in url.query
        return 200, row["value"]


os.chdir(sys.argv[3])
ThreadingHTTPServer((sys.argv[1], int(sys.argv[2])), Handler).serve_forever()

"""A Hugging Face hub on this machine, which serves the files that a test gives it, or fails."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from tests.formats.support import encoded

_ROUTES = {
    "info": r"/api/models/([^/]+/[^/]+)(?:/revision/([^/]+))?()",
    "tree": r"/api/models/([^/]+/[^/]+)/tree/([^/]+)/?(.*)",
    "file": r"/([^/]+/[^/]+)/resolve/([^/]+)/(.+)",
}


class Hub(ThreadingHTTPServer):
    """`fault` is "silent", "trickle", "hang up", or a status with its headers.

    It strikes the requests whose method and path match `where`.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.commits, self.heads, self.seen = {}, {}, []
        self.fault, self.where = None, ""
        self.closing = threading.Event()

    def push(self, repo, files):
        """Makes `files` the whole of the repository's main branch, and gives the commit."""
        commit = hashlib.sha1(repr((self.url, len(self.commits))).encode()).hexdigest()
        self.commits[repo, commit] = {name: encoded(content) for name, content in files.items()}
        self.heads[repo] = commit
        return commit

    @property
    def downloads(self):
        """The paths of the files whose content was asked for."""
        found = (re.fullmatch(f"GET {_ROUTES['file']}", line) for line, _ in self.seen)
        return {match[3] for match in found if match}


@contextmanager
def serving():
    with Hub() as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield hub
        finally:
            hub.closing.set()
            hub.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, urlsplit(self.path).path
        line = f"{self.command} {unquote(path)}"
        # The client also asks for a list of its own, which is about no repository.
        if any(re.fullmatch(route, path) for route in _ROUTES.values()):
            hub.seen.append((line, self.headers["authorization"]))
        with suppress(ConnectionError):
            match hub.fault if re.search(hub.where, line) else None:
                case None:
                    self._answer(*self._look_up(path))
                case "silent" | "trickle" as fault:
                    if fault == "trickle":
                        self.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
                    while not hub.closing.wait(0.05):
                        self.wfile.write(b"." if fault == "trickle" else b"")
                    self.wfile.write(
                        b"\r\n\r\n" if fault == "trickle" else b"HTTP/1.1 400 \r\n\r\n"
                    )
                case (status, headers):
                    self._answer(status, headers)

    do_HEAD = do_GET

    def _look_up(self, path):
        hub = self.server
        routes = ((kind, re.fullmatch(route, path)) for kind, route in _ROUTES.items())
        kind, match = next((route for route in routes if route[1]), (None, None))
        if not match or match[1] not in hub.heads:
            status = 404 if self.headers["authorization"] else 401
            return status, {"X-Error-Code": "RepoNotFound"} if status == 404 else {}
        repo, revision, name = (unquote(part or "") for part in match.groups())
        commit = hub.heads[repo] if revision in ("", "main") else revision
        if (files := hub.commits.get((repo, commit))) is None:
            return 404, {"X-Error-Code": "RevisionNotFound"}
        if kind == "info":
            siblings = [{"rfilename": each} for each in files]
            return 200, {}, encoded({"id": repo, "sha": commit, "siblings": siblings})
        ids = {each: hashlib.sha1(data).hexdigest() for each, data in files.items()}
        inside = [each for each in files if each.startswith(name)]
        if kind == "tree" and inside:
            folders = {each.rpartition("/")[0] for each in inside} - {"", name}
            rows = [{"type": "directory", "path": each, "oid": commit} for each in folders]
            rows += [
                {"type": "file", "path": each, "size": len(files[each]), "oid": ids[each]}
                for each in inside
            ]
            return 200, {}, json.dumps(rows).encode()
        if name not in files:
            return 404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit}
        return 200, {"X-Repo-Commit": commit, "ETag": f'"{ids[name]}"'}, files[name]

    def _answer(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass

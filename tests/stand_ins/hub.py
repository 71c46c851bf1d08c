"""A loopback Hugging Face Hub: model descriptions, paged listings and files."""

import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

SHA = "a" * 40


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.server.outage:
            return self._send(self.server.outage, {})
        url, repos = urlsplit(self.path), self.server.repos
        parts, query = url.path.strip("/").split("/"), parse_qs(url.query)
        if parts == ["api", "models"]:
            ids = [name for name in repos if name.startswith(query["author"][0] + "/")]
            start = int(query.get("cursor", [0])[0])
            onward = f"{self.server.url}/api/models?author={query['author'][0]}&cursor={start + 2}"
            more = {"Link": f'<{onward}>; rel="next"'} if start + 2 < len(ids) else {}
            return self._send(200, [self._info(name) for name in ids[start : start + 2]], more)
        parts = parts[1:] if parts[0] == "datasets" else parts
        name = "/".join(parts[2:4] if parts[0] == "api" else parts[:2])
        if name not in repos:
            return self._send(404, {}, {"X-Error-Code": "RepoNotFound"})
        files = repos[name].get("files", {})
        if parts[0] == "api" and "tree" in parts:
            tree = [
                {"type": "file", "path": path, "size": len(text), "oid": _oid(text)}
                for path, text in files.items()
            ]
            return self._send(200, tree)
        if parts[0] == "api":
            return self._send(200, self._info(name))
        if repos[name].get("gated"):
            return self._send(401, {}, {"X-Error-Code": "GatedRepo"})
        if (file := "/".join(parts[4:])) not in files:
            return self._send(404, {}, {"X-Error-Code": "EntryNotFound"})
        if self.command == "GET":
            self.server.on_download(name, file)
        return self._send(200, files[file], {"X-Repo-Commit": SHA, "ETag": _oid(files[file])})

    do_HEAD = do_GET

    def log_message(self, *_):
        pass

    def _info(self, name):
        repo = dict(self.server.repos[name])
        count = int(repo.pop("params_b", 1) * 1e9)
        return {
            "id": name,
            "sha": SHA,
            "pipeline_tag": "text-generation",
            "safetensors": {"parameters": {"BF16": count}, "total": count},
            "siblings": [
                {"rfilename": n, "size": len(text)} for n, text in repo.pop("files", {}).items()
            ],
        } | repo

    def _send(self, status, body, headers=None):
        content = _bytes(body if isinstance(body, str | bytes) else json.dumps(body))
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)


def _oid(text):
    return hashlib.sha1(_bytes(text)).hexdigest()


def _bytes(content):
    return content.encode() if isinstance(content, str) else content


@contextmanager
def hub_server():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.repos, server.url = {}, f"http://127.0.0.1:{server.server_port}"
        server.outage = None
        server.on_download = lambda repo, file: None
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()

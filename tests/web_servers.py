"""Web servers on loopback that can misbehave: a static one, mirrors of dumps and of crawls, and a proxy for S3."""

import gzip
import hashlib
import http.client
import json
import re
import socket
import struct
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit


@dataclass
class Fault:
    """What to do to the next `times` requests whose path holds `match`."""

    match: str = ""
    times: float = 1
    method: str | None = None
    status: int | None = None
    headers: dict = field(default_factory=dict)
    cut_after: int | None = None
    stall_after: int | None = None
    reset: bool = False
    """Do what was asked, then reset the connection in place of an answer."""


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    time: float


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def answer(self):
        owner = self.server.owner
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, dict(self.headers), time.monotonic())
        fault = owner.admit(request)
        time.sleep(owner.delay)
        owner.release()
        status, headers, body = (fault.status, fault.headers, b"") if fault.status else owner.respond(request, body)
        if fault.reset:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.close_connection = True
            return
        self.send_response_only(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.send_body(body, fault)

    do_GET = do_HEAD = do_PUT = do_POST = do_PATCH = do_DELETE = answer

    def send_body(self, body, fault):
        limit = fault.cut_after if fault.stall_after is None else fault.stall_after
        self.wfile.write(body[:limit])
        if fault.stall_after is not None:
            self.server.owner.stopped.wait()
        self.close_connection = self.close_connection or limit is not None

    def log_message(self, *_):
        pass


class FaultyServer:
    def __init__(self):
        self.requests = []
        self.faults = []
        self.delay = 0
        """Seconds before each answer, so that requests overlap and `most_at_once` means something."""
        self.most_at_once = 0
        self.stopped = threading.Event()
        self._at_once = 0
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.socket.listen(128)
        self._server.owner = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def fail(self, match="", **how):
        self.faults.append(Fault(match, **how))

    def gets(self, match=""):
        return [request for request in self.requests if request.method == "GET" and match in request.path]

    def stop(self):
        self.stopped.set()
        self._server.shutdown()
        self._server.server_close()

    def admit(self, request):
        with self._lock:
            self.requests.append(request)
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
            for fault in self.faults:
                if fault.times > 0 and fault.match in request.path and fault.method in (None, request.method):
                    fault.times -= 1
                    return fault
        return Fault(reset=self.stopped.is_set())

    def release(self):
        with self._lock:
            self._at_once -= 1


class StaticServer(FaultyServer):
    """Serves a folder, with `Range` and `ETag` unless `ranges` or `versions` is turned off. It lists no folder."""

    def __init__(self, root):
        self.root = Path(root)
        self.ranges = self.versions = True
        super().__init__()

    def respond(self, request, _):
        path = self.root / unquote(urlsplit(request.path).path).lstrip("/")
        if not path.is_file():
            return self.list_folder(path)
        data = path.read_bytes()
        headers = {"ETag": f'"{path.stat().st_mtime_ns}-{len(data)}"'} if self.versions else {}
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", request.headers.get("Range", ""))
        if not (wanted and self.ranges):
            return 200, headers, data
        start, stop = int(wanted[1]), min(int(wanted[2] or len(data)) + 1, len(data))
        if start >= len(data):
            return 416, {**headers, "Content-Range": f"bytes */{len(data)}"}, b""
        return 206, {**headers, "Content-Range": f"bytes {start}-{stop - 1}/{len(data)}"}, data[start:stop]

    def list_folder(self, path):
        return 404, {}, b""


class MirrorServer(StaticServer):
    """Like Wikimedia's, it lists folders and refuses a client that doesn't say who it is."""

    def publish(self, wiki, date, parts, finished=True):
        """Offer `parts` (the bytes of each) as a dump: a classic one for 20240801, a content export for 2024-08-01."""
        publish = self._publish_content if "-" in date else self._publish_classic
        return publish(wiki, date, parts, finished)

    def _publish_classic(self, wiki, date, parts, finished):
        files = {}
        for number, data in enumerate(parts, 1):
            stem, pages = f"{wiki}-{date}-pages-articles-multistream", f"p{number * 1000}p{number * 1000 + 999}"
            files[f"{stem}{number}.xml-{pages}.bz2"] = data
            files[f"{stem}-index{number}.txt-{pages}.bz2"] = b"not to be read"
        listed = {
            name: {"size": len(data), "url": f"/{wiki}/{date}/{name}", "sha1": hashlib.sha1(data).hexdigest()}
            for name, data in sorted(files.items())
        }
        job = {"status": "done", "files": listed} if finished else {"status": "in-progress"}
        status = json.dumps({"jobs": {"articlesmultistreamdump": job}, "version": "0.8"}).encode()
        return self._write(self.root / wiki / date, {**files, "dumpstatus.json": status})

    def _publish_content(self, wiki, date, parts, finished):
        files = {f"{wiki}-{date}-p{n * 1000}p{n * 1000 + 999}.xml.bz2": data for n, data in enumerate(parts, 1)}
        sums = "".join(f"{hashlib.sha256(data).hexdigest()}  {name}\n" for name, data in sorted(files.items()))
        folder = self.root / "other/mediawiki_content_current" / wiki / date / "xml/bzip2"
        return self._write(folder, {**files, "SHA256SUMS": sums.encode()} if finished else files)

    def _write(self, folder, files):
        folder.mkdir(parents=True, exist_ok=True)
        for name, data in files.items():
            (folder / name).write_bytes(data)
        return [folder / name for name in files if ".xml" in name]

    def respond(self, request, body):
        if not re.fullmatch(r"[\w-]+/\S+ \(.+\)", request.headers.get("User-Agent", "")):
            return 403, {}, b""
        return super().respond(request, body)

    def list_folder(self, path):
        if not path.is_dir():
            return 404, {}, b""
        names = ["..", "latest", *sorted(child.name for child in path.iterdir())]
        return 200, {}, "".join(f'<a href="{name}/">{name}/</a>\n' for name in names).encode()


class CrawlServer(StaticServer):
    """Like Common Crawl's, it lists no folder and publishes no checksum. `fail(status=403)` throttles it."""

    def publish(self, crawl, parts, format="wet"):
        return write_crawl(self.root, crawl, parts, format)


def write_crawl(root, crawl, parts, format="wet", level=9):
    """Lay `parts` (the bytes of each file, not yet compressed) out as a crawl below `root`, and give their paths."""
    suffix = "warc.wet.gz" if format == "wet" else "warc.gz"
    names = [f"crawl-data/{crawl}/segments/17.{n // 10}/{format}/part-{n:05}.{suffix}" for n in range(len(parts))]
    listing = f"crawl-data/{crawl}/{format}.paths.gz", "".join(f"{name}\n" for name in names).encode()
    for name, data in (*zip(names, parts, strict=True), listing):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(gzip.compress(data, level, mtime=0))
    return [root / name for name in names]


class Proxy(FaultyServer):
    """Stands in front of another loopback server. It passes `Host` on unchanged, so S3's signatures hold."""

    def __init__(self, upstream):
        self._upstream = urlsplit(upstream).netloc
        super().__init__()

    def respond(self, request, body):
        connection = http.client.HTTPConnection(self._upstream)
        try:
            headers = {name: value for name, value in request.headers.items() if name != "Expect"}
            connection.request(request.method, request.path, body, headers)
            response = connection.getresponse()
            headers = {name: value for name, value in response.getheaders() if name != "Transfer-Encoding"}
            return response.status, headers, response.read()
        finally:
            connection.close()

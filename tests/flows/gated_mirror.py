"""A program that serves its working folder at the address that it is given, and prints who asks for each WARC file.

It sends only as many of those files as the file `allowed` says, and keeps the requests for further ones waiting.
"""

import sys
import time
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ranks = {}


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.path.endswith(".warc.gz"):
            rank = ranks.setdefault(self.path, len(ranks) + 1)
            sys.stdout.write(f"asked {rank} {self.client_address[0]}\n")
            sys.stdout.flush()
            while rank > int(Path("allowed").read_text() or 0):
                time.sleep(0.05)
        super().do_GET()

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    ThreadingHTTPServer((sys.argv[1], 80), Handler).serve_forever()

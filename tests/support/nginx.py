"""A real nginx of the tests' own on loopback."""

import os
import shutil
import socket
import subprocess
from contextlib import suppress

import pytest

from tests.support.server import free_port, until

NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
needs_nginx = pytest.mark.skipif(not NGINX and not os.environ.get("CI"), reason="nginx is not installed")


class Nginx:
    def __init__(self, folder):
        self.folder, self.port, self.process = folder, free_port(), None
        folder.mkdir()

    def start(self, location, *, tls=False):
        """`location` is a location block. A request outside it is refused, and is listed by `strays`."""
        folder = self.folder
        if tls:
            key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", folder / "key"]
            command = ["openssl", "req", "-x509", *key, "-subj", "/CN=test", "-out", folder / "certificate"]
            subprocess.run(command, check=True, capture_output=True)
        temporary = (
            f"{kind}_temp_path {folder}/{kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        certificate = f"ssl_certificate {folder}/certificate; ssl_certificate_key {folder}/key;" if tls else ""
        (folder / "nginx.conf").write_text(f"""
            daemon off; master_process off; pid {folder}/pid; events {{}}
            http {{
                access_log off; {" ".join(temporary)}
                server {{
                    listen 127.0.0.1:{self.port} {"ssl" if tls else ""}; {certificate}
                    location / {{ access_log {folder}/strays; return 404; }}
                    {location}
                }}
            }}
        """)
        self.process = subprocess.Popen([NGINX, "-c", folder / "nginx.conf", "-e", folder / "errors"])
        until(self._is_listening)

    def strays(self):
        return (self.folder / "strays").read_text().splitlines()

    def close(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def _is_listening(self):
        assert self.process.poll() is None, (self.folder / "errors").read_text()
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True

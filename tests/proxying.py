"""nginx on loopback, with the configuration that the docs give and a certificate of its own."""

import re
import shutil
import socket
import ssl
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from support import ROOT, wait_until

NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")


@contextmanager
def https_proxy(upstream, path="/"):
    """Gives its address, and an SSL context that trusts it alone."""
    server = re.search(r"```nginx\n(.*?)```", (ROOT / "docs/agents/people.md").read_text(), re.S)[1]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        certificate = "openssl req -x509 -newkey rsa:2048 -nodes -keyout study.key -out study.pem "
        certificate += "-subj /CN=study -addext subjectAltName=IP:127.0.0.1"
        subprocess.run(certificate.split(), cwd=folder, check=True, capture_output=True)
        for documented, here in {
            "listen 443": f"listen 127.0.0.1:{port}",
            "/etc/ssl": folder,
            "http://127.0.0.1:8710/": upstream,
            "location /": f"location {path}",
        }.items():
            assert documented in server
            server = server.replace(documented, here)
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        Path(folder, "nginx.conf").write_text(
            "daemon off; master_process off; pid nginx.pid; events { worker_connections 900; }\n"
            f"http {{ access_log off; {''.join(f'{k}_temp_path {k};' for k in kinds)} {server} }}"
        )
        command = [NGINX, "-p", folder, "-c", "nginx.conf", "-e", "error.log"]

        def is_up():
            assert process.poll() is None, Path(folder, "error.log").read_text()
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                return True

        with subprocess.Popen(command) as process:
            try:
                wait_until(is_up)
                yield (
                    f"https://127.0.0.1:{port}{path}",
                    ssl.create_default_context(cafile=f"{folder}/study.pem"),
                )
            finally:
                process.kill()

"""nginx on loopback: an origin that is never the slower side."""

import gzip
import shutil
import socket
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from harness import Authority, free_port, server_folder, spawn_as_server, wait_until

from . import payloads

PAGES = 5

_CONFIGURATION = """
daemon off;
master_process off;
pid nginx.pid;
events {{ worker_connections 1000; }}
http {{
    access_log off;
    log_format path $uri;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    default_type application/json;
    keepalive_requests 100000000;
    keepalive_timeout 1h;
    server {{
        listen 127.0.0.1:{port};
        root .;
        location /record/ {{ return 200 '{record}'; }}
        location /record/held {{ add_header Retry-After 3600 always; return 429; }}
        location /counted/ {{ access_log counted.log path; return 200 '{record}'; }}
        location ~ ^/file/(\\w+)/ {{ etag off; if_modified_since off; try_files /$1.json =500; }}
        location ~ ^/validated/(\\w+)/ {{ try_files /$1.json =500; }}
        location ~ ^/bulk/(\\w+)/ {{ sendfile on; try_files /$1.json =500; }}
        location ~ ^/slow/(\\w+)/ {{ limit_rate 3m; try_files /$1.json =500; }}
        location ~ ^/gzip/(\\w+)/ {{ add_header Content-Encoding gzip; try_files /$1.gz =500; }}
        {pages}
    }}
    server {{
        listen 127.0.0.1:{tls_port} ssl;
        ssl_certificate {certificate};
        ssl_certificate_key {key};
        location /record/ {{ return 200 '{record}'; }}
    }}
    server {{
        listen 127.0.0.1:{http2_port} ssl http2;
        ssl_certificate {certificate};
        ssl_certificate_key {key};
        root .;
        if ($server_protocol != HTTP/2.0) {{ return 505; }}
        location /record/ {{ return 200 '{record}'; }}
        location ~ ^/bulk/(\\w+)/ {{ try_files /$1.json =500; }}
    }}
}}
"""


class Upstream:
    """/record/ID differs in every answer; so do /counted/ID, which is logged, and /page/1/ID,
    the first of a linked list. /file/NAME/ID is what publish() gave; /validated/NAME/ID is the
    same, and answers 304 where it can. An ID of /record that starts with `held` gets a 429.
    `tls_url` and `http2_url` serve /record too.

    For large bodies there are /bulk/NAME/ID, which `http2_url` serves too, /slow/NAME/ID at 3 MiB
    a second, /gzip/NAME/ID, and /pages/1/NAME/ID, a linked list with that body on every page."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.http2_port = next(port for port in iter(free_port, 0) if port != self.port)
        self.http2_url = f"https://127.0.0.1:{self.http2_port}"
        self.tls_port = next(port for port in iter(free_port, 0)
                             if port not in (self.port, self.http2_port))
        self.tls_url = f"https://127.0.0.1:{self.tls_port}"
        self.authority = Authority(folder)

    def configuration(self) -> str:
        record = payloads.record("$msec-$connection_requests")
        links = [f"add_header Link '<{self.url}/page/{page + 1}/rest>; rel=\"next\"';"
                 for page in range(1, PAGES)] + [""]
        pages = [f"location /page/{page}/ {{ {link} return 200 '[{record}]'; }}"
                 for page, link in enumerate(links, 1)]
        for page in range(1, PAGES + 1):
            link = f"add_header Link '</pages/{page + 1}/$name/rest>; rel=\"next\"';"
            pages.append(f"location ~ ^/pages/{page}/(?<name>\\w+)/ {{ sendfile on;"
                         f" {link if page < PAGES else ''} try_files /$name.json =500; }}")
        certificate, key = self.authority.issue("nginx")
        return _CONFIGURATION.format(port=self.port, record=record, pages="\n".join(pages),
                                     http2_port=self.http2_port, tls_port=self.tls_port,
                                     certificate=certificate, key=key)

    def listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def publish(self, name: str, body: str, gzip_level: int = 0) -> None:
        files = {"json": body.encode()}
        if gzip_level:
            files["gz"] = gzip.compress(files["json"], gzip_level)
        for suffix, content in files.items():
            file = self.folder / f"{name}.{suffix}"
            file.write_bytes(content)
            file.chmod(0o644)

    def has(self, name: str) -> bool:
        return (self.folder / f"{name}.json").exists()

    def counted(self, prefix: str) -> int:
        return (self.folder / "counted.log").read_text().count(f"/counted/{prefix}")


@contextmanager
def running_upstream(parent: Path) -> Iterator[Upstream]:
    upstream = Upstream(server_folder(parent, "nginx-"))
    configuration = upstream.folder / "nginx.conf"
    configuration.write_text(upstream.configuration())
    configuration.chmod(0o644)
    with spawn_as_server([shutil.which("nginx") or "/usr/sbin/nginx", "-e", "stderr",
                          "-p", upstream.folder, "-c", configuration]) as process:
        try:
            wait_until(upstream.listening, "nginx to listen")
            yield upstream
        finally:
            process.terminate()

"""Processes and folders of the server's user: the caller, or `nobody` when that is root."""

import os
import pwd
import socket
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Optional, Sequence, Union

Command = Sequence[Union[str, Path]]

DISCARDS_CACHES = bool(os.environ.get("SWR_DISCARD_CACHES"))

_UNPRIVILEGED = pwd.getpwnam("nobody") if os.geteuid() == 0 else None


def clean_environment() -> dict[str, str]:
    """The environment, less what points at somebody's own server or belongs to an outer make."""
    return {name: value for name, value in os.environ.items()
            if not name.startswith(("PG", "MAKE", "MFLAGS")) or name == "PG_CONFIG"}


def server_folder(parent: Optional[Path] = None, prefix: str = "swr-") -> Path:
    """Make a folder that the server may write. The caller removes it."""
    folder = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
    if _UNPRIVILEGED:
        os.chown(folder, _UNPRIVILEGED.pw_uid, _UNPRIVILEGED.pw_gid)
    return folder


def _as_server(options: dict[str, Any]) -> dict[str, Any]:
    defaults: dict[str, Any] = {"cwd": "/", "env": clean_environment()}
    if _UNPRIVILEGED:
        defaults.update(user=_UNPRIVILEGED.pw_uid, group=_UNPRIVILEGED.pw_gid, extra_groups=[])
    return defaults | options


def run(command: Command, check: bool = True,
        **options: Any) -> "subprocess.CompletedProcess[str]":
    """subprocess.run with the output captured, and shown if the command fails."""
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", **options)
    if check and done.returncode != 0:
        raise RuntimeError(f"{' '.join(map(str, command))} exited with {done.returncode}\n"
                           f"{done.stdout}{done.stderr}")
    return done


def run_as_server(command: Command, check: bool = True,
                  **options: Any) -> "subprocess.CompletedProcess[str]":
    return run(command, check, **_as_server(options))


def spawn_as_server(command: Command, **options: Any) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(command, **_as_server(options))


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])

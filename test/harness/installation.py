"""A private copy of a PostgreSQL installation, with swr added.

PostgreSQL finds its libraries and shared files relative to its executable. So copying the
programs under a new root, and linking the rest, gives a server whose extension folder is ours.
"""

import fcntl
import os
import shutil
import signal
import sys
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, Optional

from .system import DISCARDS_CACHES, clean_environment, run, run_as_server, server_folder

CHECKOUT = Path(__file__).resolve().parents[2]

_PROGRAMS = ("pg*", "postgres", "psql", "initdb", "createdb", "dropdb", "vacuumdb")
_BUILD_INPUTS = ("Makefile", "swr.control", "scripts/*.mk", "sql/*/*.sql", "src/**/*.[ch]")
_PLAIN_CFLAGS = "-O2 -g -fPIC -fwrapv -fno-strict-aliasing -Werror=implicit-function-declaration"
_SANITIZE = "-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer"
_DISCARD = "-fno-optimize-sibling-calls -Wa,src/discard.s -Wl,--wrap=CacheRegisterRelcacheCallback"


class Installation:
    """The installation under `root`. Any process may open one that another has populated."""

    def __init__(self, root: Path, pg_config: Optional[str] = None) -> None:
        self.root = root
        self.pg_config = pg_config or os.environ.get("PG_CONFIG") or "pg_config"
        self.sanitized = bool(os.environ.get("SWR_SANITIZE"))
        self.major = int(self.config("version").split()[1].split(".")[0].split("beta")[0])
        self.bindir = self._relocated("bindir")
        self.pkglibdir = self._relocated("pkglibdir")
        self.sharedir = self._relocated("sharedir")

    def config(self, name: str) -> str:
        """What pg_config says of the original installation."""
        return run([self.pg_config, f"--{name}"]).stdout.strip()

    def _relocated(self, name: str) -> Path:
        return self.root / self.config(name).lstrip("/")

    @contextmanager
    def _once(self, step: str) -> Iterator[bool]:
        """Yield whether the step remains to be done; other processes wait meanwhile."""
        with open(self.root / f"{step}.lock", "a+") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield os.fstat(lock.fileno()).st_size == 0
            lock.write("done\n")

    def populate(self, with_swr: bool = True) -> "Installation":
        with self._once("populate") as needed:
            if needed:
                self._mirror()
                if with_swr:
                    self._add_swr()
                self._open_up()
        return self

    def _mirror(self) -> None:
        self.bindir.mkdir(parents=True, exist_ok=True)
        for pattern in _PROGRAMS:
            for program in Path(self.config("bindir")).glob(pattern):
                shutil.copy(program, self.bindir)
        shared = Path(self.config("sharedir"))
        _link_entries(Path(self.config("pkglibdir")), self.pkglibdir, "bitcode")
        _link_entries(shared, self.sharedir, "extension")
        _link_entries(shared / "extension", self.sharedir / "extension")
        if run([self.bindir / "pg_config", "--sharedir"]).stdout.strip() != str(self.sharedir):
            self._rewrite_paths()

    def _rewrite_paths(self) -> None:
        """conda's programs do not relocate, but their paths are padded so as to be rewritten."""
        root = bytes(self.root)
        paths = {self.config(name).encode() for name in ("bindir", "pkglibdir", "sharedir")}
        for program in self.bindir.iterdir():
            image = program.read_bytes()
            for path in paths:
                image = image.replace(path + bytes(len(root) + 1), root + path + b"\0")
            program.write_bytes(image)

    def _add_swr(self) -> None:
        stage = os.environ.get("SWR_STAGE")
        if stage and not DISCARDS_CACHES:
            self.add_tree(Path(stage))
            return
        with tempfile.TemporaryDirectory(prefix="swr-build-") as folder:
            _copy_build_inputs(Path(folder))
            if DISCARDS_CACHES:
                for file in Path(__file__).parent.glob("discard.[cs]"):
                    shutil.copy(file, Path(folder, "src"))
            self.make_install(Path(folder), _DISCARD if DISCARDS_CACHES else "")

    def add_tree(self, destdir: Path) -> None:
        """Take swr from what `make install DESTDIR=...` or an unpacked package left."""
        for folder in (self.pkglibdir, self.sharedir / "extension"):
            source = destdir / folder.relative_to(self.root)
            files = list(source.glob("swr[.-]*"))
            if not files:
                raise RuntimeError(f"no swr for PostgreSQL {self.major} in {source}")
            for file in files:
                # As `install` does: a running server has the old library mapped.
                (folder / file.name).unlink(missing_ok=True)
                shutil.copy(file, folder)
        self._open_up()

    def make_install(self, source: Path, flags: str = "") -> None:
        """Build the source tree in place, and install it here."""
        run(["make", "-C", source, f"-j{os.cpu_count()}", "install", f"DESTDIR={self.root}",
             f"PG_CONFIG={self.pg_config}", *self._compiler_options(flags)],
            env=clean_environment())
        self._open_up()

    def _compiler_options(self, flags: str) -> list[str]:
        if self.sanitized:
            flags += f" {_SANITIZE}"
        if shutil.which(self.config("cc").split()[0]):
            return [f"COPT={flags}"]
        # The server was built elsewhere, with flags that our compiler may not know. conda's 18
        # also asks for a header that glibc has since dropped.
        (self.root / "xlocale.h").touch()
        return ["CC=gcc", f"CFLAGS={_PLAIN_CFLAGS} {flags} -idirafter {self.root}"]

    def _open_up(self) -> None:
        """Let the server's user read the files, whatever the caller's umask."""
        self.root.chmod(0o755)
        for top in {self.bindir, self.pkglibdir, self.sharedir}:
            run(["chmod", "-R", "a+rX", self.root / top.relative_to(self.root).parts[0]])

    def template(self) -> Path:
        """A data directory fresh from initdb, for clusters to copy."""
        link = self.root / "template"
        with self._once("initdb") as needed:
            if needed:
                data = server_folder(self.root, "initdb-")
                run_as_server([self.bindir / "initdb", "-D", data, "-U", "postgres", "-A", "trust",
                               "-E", "UTF8", "--locale=C", "--no-sync"])
                link.symlink_to(data)
        return link.resolve()

    def server_environment(self, extra: dict[str, str]) -> dict[str, str]:
        environment = clean_environment() | extra
        if self.sanitized:
            environment["LD_PRELOAD"] = f"{self._asan_libraries()} {extra.get('LD_PRELOAD', '')}"
            # PostgreSQL leaves memory to exit(), and measures its depth by stack addresses.
            # ASan would clear its shadow by mapping it again, and abort at a decoder's limit.
            environment["ASAN_OPTIONS"] = ("detect_leaks=0:detect_stack_use_after_return=0:"
                                           "quarantine_size_mb=16:allocator_may_return_null=1:"
                                           f"clear_shadow_mmap_threshold={2**40}")
            environment["UBSAN_OPTIONS"] = "print_stacktrace=1"
        return environment

    def _asan_libraries(self) -> str:
        """The runtime, and a library that starts it before any other's constructor runs.

        Started by the malloc inside p11-kit's newlocale(), it leaves glibc's locale lock broken.
        """
        starter = self.root / "asan_first.so"
        with self._once("asan") as needed:
            if needed:
                run(["gcc", "-shared", "-fPIC", "-fsanitize=address", "-Wl,-z,initfirst", "-xc",
                     "-o", starter, "-"], input="int unused;")
                starter.chmod(0o755)
        return f"{run(['gcc', '-print-file-name=libasan.so']).stdout.strip()} {starter}"


def _link_entries(source: Path, target: Path, *left_out: str) -> None:
    target.mkdir(parents=True, exist_ok=True)
    for entry in source.iterdir():
        link = target / entry.name
        if not (entry.match("swr[.-]*") or entry.name in left_out or os.path.lexists(link)):
            link.symlink_to(entry)


def _copy_build_inputs(target: Path) -> None:
    """A copy, because a VPATH build would pick up objects left in the checkout."""
    for pattern in _BUILD_INPUTS:
        for file in CHECKOUT.glob(pattern):
            copy = target / file.relative_to(CHECKOUT)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy)


@contextmanager
def temporary_installation(pg_config: Optional[str] = None,
                           with_swr: bool = True) -> Iterator[Installation]:
    """An installation that is removed afterwards, also on SIGTERM."""
    if (threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL):
        signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    with tempfile.TemporaryDirectory(prefix="swr-") as root:
        yield Installation(Path(root), pg_config).populate(with_swr)

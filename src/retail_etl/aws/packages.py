"""The Lambda packages: this very code and pinned wheels, built on any system without Docker."""

import compileall
import hashlib
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from py_compile import PycInvalidationMode
from typing import Literal

from retail_etl.aws.layout import CODE
from retail_etl.model.errors import StorageError, UsageError

Architecture = Literal["arm64", "x86_64"]

LIBRARIES: dict[str, list[str]] = tomllib.loads(
    Path(__file__).with_name("libraries.toml").read_text("utf-8")
)

_SOURCE = Path(__file__).parent.parent
# The largest package only just fits Lambda's limit.
_NEVER_RUN = (".c", ".h", ".pxd", ".pxi", ".pyi", ".pyx")
_SELDOM_IMPORTED = re.compile(r"[/\\](pypdf|pydantic.v1)[/\\]")
_MANYLINUX = ("manylinux2014", "manylinux_2_17", "manylinux_2_24", "manylinux_2_28")


@dataclass(frozen=True)
class Runtime:
    python: str = "3.14"
    architecture: Architecture = "arm64"

    def require_usable(self) -> None:
        if (self.python, self.architecture) == ("3.11", "arm64"):
            raise UsageError(
                "Lambda's Python 3.11 has glibc 2.26, and deltalake needs 2.28 on arm64. "
                "Choose a later --python, or --architecture x86_64."
            )

    @property
    def platforms(self) -> list[str]:
        """The tags of the wheels that it can run. Only an emulator gets 3.11 on arm64."""
        is_old = (self.python, self.architecture) == ("3.11", "x86_64")
        processor = {"arm64": "aarch64"}.get(self.architecture, self.architecture)
        return [f"{tag}_{processor}" for tag in (_MANYLINUX[:-1] if is_old else _MANYLINUX)]


DEFAULT_RUNTIME = Runtime()


@dataclass(frozen=True)
class Package:
    name: str
    runtime: Runtime

    @cached_property
    def _source(self) -> dict[str, bytes]:
        files = (
            path
            for path in sorted(_SOURCE.rglob("*"))
            if path.is_file() and "__pycache__" not in path.parts
        )
        return {path.relative_to(_SOURCE.parent).as_posix(): path.read_bytes() for path in files}

    @cached_property
    def key(self) -> str:
        """Follows what goes in, so an unchanged package is neither built nor sent again."""
        content = repr((self.runtime, LIBRARIES[self.name], self._source)).encode()
        return f"{CODE}{self.name}-{hashlib.sha256(content).hexdigest()[:16]}.zip"

    def build(self, workdir: Path) -> Path:
        folder, archive = workdir / self.name, workdir / f"{self.name}.zip"
        if LIBRARIES[self.name]:
            self._install(folder)
        for name, content in self._source.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        for path in [path for path in folder.rglob("*") if path.suffix in _NEVER_RUN]:
            path.unlink()
        # Lambda cannot cache bytecode, and so compiles at every cold start whatever comes without.
        if self.runtime.python == "{}.{}".format(*sys.version_info):
            mode = PycInvalidationMode.UNCHECKED_HASH
            compileall.compile_dir(
                folder, quiet=2, rx=_SELDOM_IMPORTED, stripdir=str(folder), invalidation_mode=mode
            )
        with zipfile.ZipFile(archive, "w") as zipped:
            for path in sorted(path for path in folder.rglob("*") if path.is_file()):
                entry = zipfile.ZipInfo(path.relative_to(folder).as_posix())
                # Lambda runs as another Unix user.
                entry.create_system, entry.external_attr = (
                    3,
                    0o100644 << 16,
                )
                zipped.writestr(entry, path.read_bytes(), zipfile.ZIP_DEFLATED, compresslevel=1)
        shutil.rmtree(folder)
        return archive

    def _install(self, folder: Path) -> None:
        command = [
            *(sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"),
            *("--only-binary=:all:", "--target", str(folder), "--implementation", "cp"),
            *("--python-version", self.runtime.python),
            *(f"--platform={tag}" for tag in self.runtime.platforms),
        ]
        done = subprocess.run(
            [*command, *LIBRARIES[self.name]], capture_output=True, text=True, errors="replace"
        )
        if done.returncode:
            cause = done.stderr.strip().rpartition("\n")[2]
            raise StorageError(
                f"pip cannot fetch the libraries for Lambda: {cause}. Mend that and run it again."
            )


def packages_for(runtime: Runtime) -> dict[str, Package]:
    return {name: Package(name, runtime) for name in LIBRARIES}

"""Fills the wheel with the files of `rondo prefix`, so that a Python environment becomes a prefix.

A wheel cannot hold links, so each is replaced by a small file that does its job. The launcher does
not use the installed libraries: their folder may hold all of conda's too, and must stay off
LD_LIBRARY_PATH. It unpacks its own copy, as it does after `cargo install`.
"""

from __future__ import annotations

import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# Only the launcher has a use for these.
LEFT_OUT = re.compile(r"lib/(openmpi/|fortran/|librondo_|valgrind|libmpich)")
# The libraries that the manylinux tags let a wheel expect of the system, and that Rondo may need.
SYSTEM = re.compile(r"(libc|libm|libdl|librt|libutil|libpthread|libgcc_s|ld-linux-x86-64)\.so\.\d")


def output(*command: str | Path, **variables: str) -> str:
    environment = {**os.environ, **variables}
    return subprocess.check_output(command, env=environment, text=True)


def build_command(root: Path) -> Path:
    """The `rondo` command: the one that PREBUILT_RONDO names, or else a release build."""
    if prebuilt := os.environ.get("PREBUILT_RONDO"):
        return root / prebuilt
    if not shutil.which("cargo"):
        sys.exit("Building rondo-mpi needs Rust, and cargo is not in PATH: see https://rustup.rs")
    options = "--release --locked --package rondo-cli --message-format json-render-diagnostics"
    lines = output("cargo", "build", *options.split(), "--manifest-path", root / "Cargo.toml")
    files = [json.loads(line).get("executable") for line in lines.splitlines()]
    return next(Path(file) for file in files if file)


def copy(prefix: Path, name: Path, to: Path) -> None:
    """Copies a file of the prefix, or makes what stands for a link."""
    source, target = prefix / name, (prefix / name).resolve()
    to.parent.mkdir(parents=True, exist_ok=True)
    if name.name in ("mpiexec", "mpirun"):
        output("cc", "-O2", "-s", "-o", to, Path(__file__).with_name("alias.c"))
    elif name.name == "librondo.so":
        # The other libraries load the engine by this name. A copy would be a second runtime.
        flags = "-Wl,-soname,librondo.so,--no-as-needed,--disable-new-dtags,-rpath,$ORIGIN"
        output("cc", "-shared", "-nostdlib", "-s", "-o", to, flags, target)
    elif source.is_symlink() and name.suffix == ".so":
        to.write_text(f"INPUT({target.name})\n")
    else:
        shutil.copy(target, to)


def platform_tag(files: list[Path]) -> str:
    """The tag of the oldest glibc that has all that these files need."""
    binaries = [file for file in files if file.read_bytes().startswith(b"\x7fELF")]
    text = output("readelf", "--dynamic", "--version-info", *binaries, LC_ALL="C")
    needed = set(re.findall(r"Shared library: \[(.+)\]", text)) - {file.name for file in files}
    minors = [int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", text)]
    if not minors or not all(SYSTEM.fullmatch(name) for name in needed):
        return "linux_x86_64"
    # Packed relocations have a version with no number.
    return f"manylinux_2_{max(*minors, 36 if 'GLIBC_ABI_DT_RELR' in text else 17)}_x86_64"


class Hook(BuildHookInterface):  # type: ignore[type-arg]
    """What hatchling calls."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if (sys.platform, platform.machine()) != ("linux", "x86_64"):
            sys.exit("Rondo runs only on Linux on x86-64")
        command = build_command(Path(self.root))
        self.scratch = tempfile.TemporaryDirectory()
        cache, staged = Path(self.scratch.name, "cache"), Path(self.scratch.name, "staged")
        # Fortran's modules are compiled where they are used, by the compiler that is there.
        printed = output(command, "prefix", XDG_CACHE_HOME=str(cache), MPICH_FC="false")
        prefix = Path(printed.rstrip("\n"))
        names = [file.relative_to(prefix) for file in prefix.rglob("*") if file.is_file()]
        names = sorted(name for name in names if not LEFT_OUT.match(str(name)))
        for name in names:
            copy(prefix, name, staged / name)
        build_data["shared_data"] = {str(staged / name): str(name) for name in names}
        build_data["tag"] = "py3-none-" + platform_tag([staged / name for name in names])
        build_data["pure_python"] = False

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()

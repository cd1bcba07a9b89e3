#!/usr/bin/env python3
"""What programs and scripts can rely on in a release, apart from its Rust items.

`surface.py record RONDO` prints it, one fact on each line. `surface.py check RONDO FILE` fails
unless another build of the command still bears out every fact in FILE.
"""

import csv
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

TYPES = ["Aint", "Count", "Offset", "Fint", "Status", "F08_status", "Comm", "File", "Request"]
STATUS_FIELDS = ["MPI_SOURCE", "MPI_TAG", "MPI_ERROR"]


def run(*words: str | Path, text: str = "") -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        words, input=text, capture_output=True, text=True, timeout=120, check=False
    )


def output(*words: str | Path, text: str = "") -> str:
    done = run(*words, text=text)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, words))} failed:\n{done.stderr}")
    return done.stdout


class Build:
    """One build of the `rondo` command, and its prefix."""

    def __init__(self, rondo: str) -> None:
        self.rondo = rondo
        self.prefix = Path(output(rondo, "prefix").strip())
        self.header = (self.prefix / "include/mpi.h").read_text()

    def commands(self, *path: str) -> Iterator[str]:
        """A command, its flags with the values that they list, and its subcommands."""
        name, page = " ".join(("rondo", *path)), output(self.rondo, *path, "--help")
        yield f"command {name}"
        subcommands, _, options = page.partition("Commands:\n")[2].partition("\n\n")
        for child in re.findall(r"^  (?!help )(\S+)", subcommands, re.MULTILINE):
            yield from self.commands(*path, child)
        options = (options or page).partition("Options:\n")[2]
        for entry in re.split(r"\n(?=  -\w| {6}--)", options):
            head = entry.strip().split("  ")[0].split("\n")[0]
            aliases = re.findall(r"\[alias(?:es)?: ([^\]]*)\]", entry)
            flags = re.findall(r"(?<![\w<-])--?[\w-]+", " ".join([head, *aliases]))
            yield from (f"flag {name} {flag}{' VALUE' * ('<' in head)}" for flag in flags)
            listed = ", ".join(re.findall(r"\[possible values: ([^\]]*)\]", entry)).split(", ")
            for value in filter(None, listed + re.findall(r"^ +- ([\w-]+)", entry, re.MULTILINE)):
                yield f"value {name} {flags[-1]} {value}"

    def files(self) -> Iterator[str]:
        for path in sorted(self.prefix.rglob("[!.]*")):
            if not path.is_dir():
                yield f"file {path.relative_to(self.prefix)}"

    def symbols(self) -> Iterator[str]:
        library = self.prefix / "lib/libmpi.so.12"
        names = output("nm", "--dynamic", "--defined-only", "--format=just-symbols", library)
        yield from (f"symbol {name}" for name in names.split())

    def constants(self) -> Iterator[str]:
        """The value of each macro, but for versions and the addresses of functions."""
        names = re.findall(r"^#define (MPIX?_\w+) ", self.header, re.MULTILINE)
        shown = [name for name in names if not name.endswith(("VERSION", "DUP_FN"))]
        shown += [f"sizeof(MPI_{name})" for name in TYPES]
        shown += [f"offsetof(MPI_Status,{name})" for name in STATUS_FIELDS]
        prints = "".join(f'printf("constant {it} %ld\\n", (long)({it}));\n' for it in shown)
        with tempfile.TemporaryDirectory() as scratch:
            program = Path(scratch) / "constants"
            source = f"#include <stdio.h>\nint main(void) {{\n{prints}}}\n"
            output(*self.compiler(), "-o", program, text=source)
            yield from output(program).splitlines()

    def compiler(self) -> list[str | Path]:
        return ["cc", "-include", self.prefix / "include/mpi.h", "-xc", "-"]

    def listed(self) -> list[str]:
        """The facts that a build states itself."""
        return [*self.commands(), *self.files(), *self.symbols(), *self.constants()]

    def prototypes(self) -> Iterator[str]:
        for line in re.findall(r"^\w+ MPIX?_\w+\(.*\);$", self.header, re.MULTILINE):
            yield "prototype " + re.sub(r"(?<=[ *])\w+(?=[,)[])", "", line)

    def accepts(self, setting: str, *values: str) -> bool:
        sets = [f"--set={setting}={value}" for value in values]
        return run(self.rondo, "info", *sets).returncode == 0

    def settings(self) -> Iterator[str]:
        """Each setting, with every value that its description or its default names."""
        table = output(self.rondo, "info", "--format", "csv").splitlines()
        for row in csv.DictReader(table):
            name = row["setting"]
            refusal = run(self.rondo, "info", f"--set={name}={'?' * 600}").stderr
            words = dict.fromkeys([row["value"], *re.findall(r"[\w.:/-]+", refusal)])
            # A setting of free text would take every word.
            values = [row["value"]] if self.accepts(name, "?") else words
            yield " ".join(["setting", name, *(it for it in values if self.accepts(name, it))])

    def faults(self, facts: list[str]) -> Iterator[str]:
        """Why some of the facts no longer hold."""
        listed, declarations = set(self.listed()), []
        for fact in facts:
            kind, _, rest = fact.partition(" ")
            if kind == "prototype":
                # C refuses a name that is not declared, and a declaration that differs.
                name = rest.split("(")[0].split()[1]
                declarations += [f"__typeof__({name}) *p_{name};", rest]
            elif kind == "setting":
                if not self.accepts(*rest.split()):
                    yield f"refused: {fact}"
            elif fact not in listed:
                yield f"gone or changed: {fact}"
        compiled = run(*self.compiler(), "-fsyntax-only", text="\n".join(declarations))
        if compiled.returncode:
            yield compiled.stderr


def main() -> None:
    match sys.argv[1:]:
        case ["record", rondo]:
            build = Build(rondo)
            print(*build.listed(), *build.prototypes(), *build.settings(), sep="\n")
        case ["check", rondo, file]:
            facts = Path(file).read_text().splitlines()
            if faults := list(Build(rondo).faults(facts)):
                sys.exit("\n".join(faults))
            print(f"all {len(facts)} facts of {file} hold")
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()

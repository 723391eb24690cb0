"""What the commands that take a whole CUDA program, or a Python script, share."""

import os
import re
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from warploom.arch.cache import cache_folder
from warploom.arch.errors import CompileError, InputError
from warploom.cli.console import note
from warploom.files.overwriting import Roles, check_apart, watching_files

if TYPE_CHECKING:
    from warploom.runtime import Device

File = Annotated[
    Path, typer.Argument(help="A .cu file with a main, a program from cc, or a Python script.")
]
Arguments = Annotated[
    list[str] | None, typer.Argument(help="The program's own; after -- if they start with -.")
]
Defines = Annotated[list[str] | None, typer.Option("-D", metavar="NAME[=VALUE]")]
Includes = Annotated[list[Path] | None, typer.Option("-I", metavar="FOLDER")]
Arch = Annotated[
    str | None, typer.Option("-arch", "--arch", help="Such as sm_80, for __CUDA_ARCH__.")
]
MaxRegisters = Annotated[
    int | None, typer.Option(help="The most registers that a thread may have.")
]
MaxCycles = Annotated[int | None, typer.Option(min=1, help="The bound on each launch.")]


@dataclass
class Program:
    """A program as the command line names it.

    The command's ``outputs`` are kept apart from its other ``inputs``, and from the program's
    own files; see `check_apart`, also for ``updates``.
    """

    file: Path
    args: list[str] | None
    define: list[str] | None
    include: list[Path] | None
    outputs: Roles = field(default_factory=dict)
    inputs: Roles = field(default_factory=dict)
    updates: tuple[tuple[str, str], ...] = ()
    maxrregcount: int | None = None
    arch: str | None = None
    linked: Path | None = None  # The program, if it is one from cc, or was made of several files.

    def __post_init__(self) -> None:
        """A mistake in the source should not have to wait for a simulator to be built."""
        from warploom.compiler.projects import is_linked
        from warploom.cudart.program import check_linked
        from warploom.runtime.script import check_script

        if self.file.suffix.lower() == ".ptx":
            raise InputError(f"{self.file} has no main: load it with gpu.compile in a script")
        with watching_files() as opened:
            if is_linked(self.file):
                if self.define or self.include or self.arch or self.maxrregcount is not None:
                    raise InputError(f"{self.file} is compiled already: give such options to cc")
                self.linked = check_linked(self.file).path
            elif not self.is_script:
                self._compile()
            elif self.define or self.include:
                raise InputError("-D and -I go with a CUDA program, not with a Python script")
            elif self.maxrregcount is not None or self.arch:
                raise InputError("a Python script gives --maxrregcount and -arch to gpu.compile")
            else:
                check_script(self.file)
        self._check_outputs(opened)

    def _compile(self) -> None:
        """If the file is no whole program, the sources that follow it are the rest of that."""
        from warploom.compiler.projects import SOURCE_OR_OBJECT, build, parse_arguments
        from warploom.cudart.program import compile_program

        args = self.args or []
        others = list(takewhile(SOURCE_OR_OBJECT.fullmatch, args))
        try:
            if others and self.file.suffix != ".cu":
                raise CompileError("it has no main of CUDA's")
            compile_program(
                self.file, self.defines, self.include or [], maxrregcount=self.maxrregcount
            )
        except CompileError as error:
            if not (others and re.search("undefined reference|has no main", str(error))):
                raise
            call = parse_arguments([f"-arch={self.arch}"] if self.arch else [])
            call.inputs, call.defines = [str(self.file), *others], macros_of(self.define, None)
            call.header_flags = [f"-I{folder.absolute()}" for folder in self.include or []]
            self._folder = TemporaryDirectory(dir=cache_folder("host"), prefix="program-")
            call.output, call.device.maxrregcount = (
                Path(self._folder.name, self.file.stem),
                self.maxrregcount,
            )
            self.linked, self.args = build(call), args[len(others) :]

    def _check_outputs(self, opened: set[Path]) -> None:
        words = [word for arg in self.args or [] for word in (arg, arg.partition("=")[2])]
        own = {
            "the program": self.file,
            "an argument of the program": [Path(word) for word in words if os.path.isfile(word)],
            "a file that the program uses": opened,
        }
        check_apart(self.outputs, {**own, **self.inputs}, self.updates)

    @property
    def is_script(self) -> bool:
        """Whether it is Python."""
        return self.file.suffix.lower() == ".py"

    @property
    def defines(self) -> dict[str, object]:
        """The macros."""
        return macros_of(self.define, self.arch)

    def run(self, device: "Device") -> int:
        """Run it, and return its exit status."""
        from warploom.cudart.program import run_program
        from warploom.runtime.script import run_script

        args, include = self.args or [], self.include or []
        if not self.is_script:
            return run_program(
                device, self.linked or self.file, args, self.defines, include, self.maxrregcount
            )
        opened: set[Path] = set()
        try:
            with watching_files() as opened:
                return run_script(device, self.file, args)
        finally:  # Only its run shows what a script uses. No output is in its place yet.
            self._check_outputs(opened)


def macros_of(define: list[str] | None, arch: str | None) -> dict[str, object]:
    """What the options ``-D`` and ``-arch`` define."""
    from warploom.compiler.macros import with_arch

    pairs = ((text if "=" in text else f"{text}=1").split("=", 1) for text in define or [])
    return with_arch(dict(pairs), arch)


def build_step(step: str) -> None:
    """Standard error is the program's, but a first build takes a minute."""
    if "parts done" not in step and not step.endswith("cycles"):
        note(step)

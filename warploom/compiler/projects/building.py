"""Carry out a command of nvcc's: compile sources to object files, and link those."""

import os
import re
import stat
import sys
import sysconfig
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from warploom.arch.cache import cache_folder
from warploom.arch.errors import CompileError, InputError
from warploom.compiler import front_end, sealed, toolchain
from warploom.compiler.elf import UndefinedReference
from warploom.compiler.host import Executable, linking
from warploom.compiler.host.build import HOST_CODE, parse_host_side
from warploom.compiler.includes import includes_of, listing_flags
from warploom.compiler.macros import macro_flags
from warploom.compiler.projects.device_link import link_device_code
from warploom.compiler.projects.options import Invocation
from warploom.compiler.projects.units import SECTION, Unit, parse_unit, units_of
from warploom.files.overwriting import check_apart
from warploom.files.saving import replacing

LANGUAGES = {".cu": "cu", ".c": "c"} | dict.fromkeys([".cpp", ".cc", ".cxx", ".C"], "c++")
SOURCE_OR_OBJECT = re.compile(r"[^-].*\.(cu|cpp|cc|cxx|c|o|a)", re.S)
_LINKED = re.compile(r"-l.*|.*\.(o|obj|a|so[.\d]*)", re.S)
_SUFFIXES = {"compile": ".o", "ptx": ".ptx"}
_DEFAULT_OUTPUTS = {"link": "a.out", "run": "a.out", "lib": "a.a", "device-link": "a_dlink.o"}
#: Every program has these libraries, or else any use of them has been refused by name.
_BUILT_IN = re.compile(
    r"-l(cu(da|dart|dadevrt|blas|blasLt|rand|fft|dnn|sparse|solver|libos)(_static)?"
    r"|nvToolsExt|nvrtc|nccl|g?omp|c|m|pthread|stdc\+\+)"
)
_MULTIARCH = sysconfig.get_config_var("MULTIARCH") or ""
#: Where other libraries keep their headers. They are searched last.
_SYSTEM_HEADERS = [
    f"-idirafter{folder}"
    for folder in ("/usr/local/include", f"/usr/include/{_MULTIARCH}", "/usr/include")
]


def build(call: Invocation) -> Path | None:
    """Write what ``call`` asks for. Return the one file that it has made of all its inputs."""
    files = [Path(name) for name in call.inputs if not name.startswith("-l")]
    sources = [file for file in files if not _LINKED.fullmatch(str(file))]
    _check(call, files, sources)
    with sealed.workshop(cache_folder("host")) as work:
        if call.phase not in _DEFAULT_OUTPUTS:
            for source in sources:
                _translate(call, source, work)
            return None
        output = call.output_folder / (call.output or _DEFAULT_OUTPUTS[call.phase])
        check_apart({"-o": output}, {"an input": files})
        inputs, made = [], work / "output"
        for n, name in enumerate(call.inputs):
            if Path(name) in sources and call.phase != "device-link":
                _compile(call, Path(name), work / f"{n}-{Path(name).stem}.o", work)
                _write_dependencies(call, Path(name), output, work)
                name = str(work / f"{n}-{Path(name).stem}.o")
            inputs.append(name)
        if call.phase == "lib":
            toolchain.archive(["rcs", made, *(name for name in inputs if name[:2] != "-l")])
        elif call.phase == "device-link":  # The last link does that, so nothing is left to do.
            _assemble("", made)
        else:
            _link(call, inputs, made, work)
        _deliver(made, output)
        return output


def _check(call: Invocation, files: list[Path], sources: list[Path]) -> None:
    for file in files:
        if not file.is_file():
            raise InputError(f"{file}: there is no such file")
    for source in sources:
        if not (call.language or source.suffix in LANGUAGES):
            raise InputError(f"{source} is no CUDA, C++, C or object file; -x says what it is")
    if not (files if call.phase in _DEFAULT_OUTPUTS else sources):
        raise InputError("there is no file to work on")
    if call.output and call.phase not in _DEFAULT_OUTPUTS and len(sources) > 1:
        raise InputError("-o names one file, but each of these sources gives one")


def _translate(call: Invocation, source: Path, work: Path) -> None:
    """Make one file of one source. Text without a name goes to standard output."""
    made, output = work / "output", call.output
    if call.phase in _SUFFIXES:
        output = call.output_folder / (output or source.stem + _SUFFIXES[call.phase])
    check_apart({"-o": output}, {"an input": source})
    if call.phase == "compile":
        _compile(call, source, made, work)
        assert output is not None
        _write_dependencies(call, source, output, work)
    elif call.phase == "ptx":
        made.write_text(front_end.ptx_of(front_end.optimise(_unit(call, source, work).ir)))
    else:
        _run_on_host_side(call, source, ["-E", "-o", str(made)], work)
    if call.phase == "dependencies":
        target, output = call.output_folder / f"{source.stem}.o", call.dependency_file or output
        made.write_text(_rule(call, source, target, work))
    if output:
        _deliver(made, output)
    else:
        sys.stdout.write(made.read_text(errors="replace"))


def _language(call: Invocation, source: Path) -> str:
    return call.language or LANGUAGES[source.suffix]


def _unit(call: Invocation, source: Path, work: Path) -> Unit:
    flags = [*call.header_flags, *_SYSTEM_HEADERS, *call.cpp_flags, *call.device.flags]
    options = replace(call.device, defines=call.cuda_defines(), flags=flags)
    unit, warnings = parse_unit(source.absolute(), options, work)
    print(warnings, end="", file=sys.stderr)
    return unit


def _compile(call: Invocation, source: Path, output: Path, work: Path) -> None:
    flags, tag = ["-gline-tables-only", "-c", "-o", str(output)], 0
    if _language(call, source) == "cu":
        unit = _unit(call, source, work)
        (work / "unit").write_bytes(unit.to_bytes())
        content = f".incbin {toolchain.quoted(work / 'unit')}"
        section = f'.pushsection {SECTION},"",@progbits\n{content}\n.popsection'
        (work / "unit.h").write_text(f'asm(R"({section})");\n')
        flags, tag = [*flags, "-include", str(work / "unit.h")], unit.tag
    _run_on_host_side(call, source, flags, work, tag)


def _run_on_host_side(
    call: Invocation, source: Path, flags: list[str], work: Path, tag: int = 0
) -> None:
    language, source = _language(call, source), source.absolute()
    own = [*call.header_flags, *_SYSTEM_HEADERS, *call.cpp_flags * (language != "c")]
    flags = [*own, *call.host_flags, *flags]
    if language == "cu":
        parse_host_side(source, [*macro_flags(call.cuda_defines()), *flags], work, tag)
    else:
        macros = [f"-D{name}={value}" for name, value in call.defines.items()]
        usual = [*toolchain.host_flags(for_c=language == "c"), *HOST_CODE, *listing_flags(work)]
        toolchain.clang(["-x", language, *usual, *macros, *flags, source])


def _write_dependencies(call: Invocation, source: Path, target: Path, work: Path) -> None:
    if call.writes_dependencies:
        (work / "rule").write_text(_rule(call, source, target, work))
        _deliver(work / "rule", call.dependency_file or target.with_suffix(".d"))


def _rule(call: Invocation, source: Path, target: Path, work: Path) -> str:
    """For make: the user's headers that the host's side has just read."""
    system = [*toolchain.host_flags(), *_SYSTEM_HEADERS]
    read = includes_of(source, [*system, *call.header_flags], work).hashes
    cache, itself = str(cache_folder("kernels").parent), os.path.abspath(source)
    headers = sorted({os.path.abspath(path) for path in read} - {itself})
    headers = [_for_make(path) for path in headers if not path.startswith(cache)]
    rule = f"{call.dependency_target or _for_make(target)}: {_for_make(source)} {' '.join(headers)}"
    return f"{rule}\n" + "".join(f"{header}:\n" for header in headers) * call.phony_dependencies


def _for_make(path: str | Path) -> str:
    return re.sub(r"([ #])", r"\\\1", str(path)).replace("$", "$$")


def _link(call: Invocation, inputs: list[str], output: Path, work: Path) -> None:
    python = f".globl __wl_python\n__wl_python: .asciz {toolchain.quoted(sys.executable)}"
    _assemble(f".section .rodata\n{python}\n", work / "run.o")
    inputs = [str(work / "run.o"), *_with_libraries_found(call, inputs)]
    # Only the linker knows which members of an archive the host needs. It cannot see a member that
    # only kernels need, so an archive that holds device code is linked whole if one is missing.
    for whole in (False, True):
        arguments = [word for name in inputs for word in _spelled(name, whole)]
        linking.link_program([*arguments, *call.linker_flags], ["main"], output)
        if not Executable(output, []).offset_of("main"):
            raise CompileError("error: none of these files has a main")
        try:
            link_device_code(units_of(output))
            return
        except UndefinedReference:
            if whole or not any(name.endswith(".a") for name in inputs):
                raise


def _spelled(name: str, whole: bool) -> list[str]:
    if whole and name.endswith(".a") and units_of(Path(name)):
        return ["--whole-archive", name, "--no-whole-archive"]
    return [name]


def _with_libraries_found(call: Invocation, inputs: list[str]) -> Iterator[str]:
    system = os.path.dirname(linking.system_libraries()[1][-2])
    folders = [*call.library_folders, *os.environ.get("LIBRARY_PATH", "").split(":")]
    folders = [*filter(None, folders), system, "/usr/local/lib", "/usr/lib"]
    for name in inputs:
        if not name.startswith("-l"):
            yield name
        elif not _BUILT_IN.fullmatch(name):
            files = [f"lib{name[2:]}{suffix}" for suffix in (".so", ".a")]
            files += {"-lrt": ["librt.so.1"], "-ldl": ["libdl.so.2"]}.get(name, [])
            paths = (os.path.join(folder, file) for folder in folders for file in files)
            if (found := next(filter(os.path.isfile, paths), None)) is None:
                raise CompileError(f"error: cannot find the library {name}; -L says where to look")
            yield found


def _assemble(text: str, output: Path) -> None:
    target = toolchain.library_flags()[0]
    toolchain.clang([target, "-c", "-xassembler", "-", "-o", output], text)


def _deliver(made: Path, output: Path) -> None:
    """An earlier file stays as it is until the new one is whole."""
    with replacing(output) as draft:
        draft.write(made.read_bytes())
        if stat.S_ISREG(os.fstat(draft.fileno()).st_mode):  # It may be /dev/null.
            os.fchmod(draft.fileno(), stat.S_IMODE(made.stat().st_mode))

"""nvcc's command line. An option is obeyed, or known to change no result, or refused."""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from warploom.arch.errors import InputError
from warploom.compiler import budgets
from warploom.compiler.macros import with_arch
from warploom.compiler.projects.units import DeviceOptions
from warploom.files.text import read_text

_BEST_ARCH, _NEWEST_ARCH = 80, 89
_DEEPEST_OPTION_FILES = 100

#: The headers need C++20. Under an older standard, what the library has dropped since comes back.
_AS_BEFORE_CPP20 = (
    "-fno-char8_t",
    *(
        f"-D_LIBCPP_ENABLE_CXX17_REMOVED_{part}"
        for part in ("AUTO_PTR", "BINDERS", "RANDOM_SHUFFLE", "UNARY_BINARY_FUNCTION")
    ),
    *(
        f"-D_LIBCPP_ENABLE_CXX20_REMOVED_{part}"
        for part in ("BINDER_TYPEDEFS", "NEGATORS", "TYPE_TRAITS", "UNCAUGHT_EXCEPTION")
    ),
)


@dataclass
class Invocation:
    """One command. ``phase`` is the long name of the option that says where to stop."""

    phase: str = "link"
    inputs: list[str] = field(default_factory=list)  # Files and ``-l`` options, in order.
    output: Path | None = None
    output_folder: Path = Path()
    language: str | None = None
    defines: dict[str, object] = field(default_factory=dict)
    header_flags: list[str] = field(default_factory=list)
    cpp_flags: list[str] = field(default_factory=list)
    host_flags: list[str] = field(default_factory=list)
    linker_flags: list[str] = field(default_factory=list)
    library_folders: list[str] = field(default_factory=list)
    architectures: list[int] = field(default_factory=list)
    device: DeviceOptions = field(default_factory=DeviceOptions)
    writes_dependencies: bool = False
    dependency_file: Path | None = None
    dependency_target: str | None = None
    phony_dependencies: bool = False
    run_arguments: list[str] = field(default_factory=list)

    def cuda_defines(self) -> dict[str, object]:
        """The macros of a CUDA file. Of several architectures, the GPU is most like sm_80."""
        usable = [number for number in self.architectures if number <= _NEWEST_ARCH]
        chosen = _BEST_ARCH if _BEST_ARCH in usable else max(usable or self.architectures or [0])
        return with_arch(self.defines, f"sm_{chosen}" if chosen else None)


Action = Callable[[Invocation, str], object]


def _accept(_call: Invocation, _value: str) -> None:
    """For an option about diagnostics or the compiler's own work, or for what always holds."""


def _set(name: str, convert: Callable[[str], object]) -> Action:
    return lambda call, value: setattr(call, name, convert(value))


def _phase(name: str) -> Action:
    return _set("phase", lambda _: name)


def _only(*allowed: str) -> Action:
    def check(_call: Invocation, value: str) -> None:
        if value not in allowed:
            raise ValueError(f"it may be {' or '.join(allowed)}")

    return check


def _is_true(value: str) -> bool:
    if value not in ("true", "false", "1", "0"):
        raise ValueError("it may be true or false")
    return value in ("true", "1")


def _items(value: str) -> list[str]:
    """A list has commas between its items. One after a backslash is part of an item."""
    return [item.replace("\\,", ",") for item in re.split(r"(?<!\\),", value) if item]


def _words(value: str) -> list[str]:
    return [word for item in _items(value.strip('"')) for word in item.split()]


def _define(call: Invocation, value: str) -> None:
    items = _items(value)
    is_list = all(re.fullmatch(r"[A-Za-z_]\w*(=[^(){}<>\"]*)?", item) for item in items)
    for item in items if is_list else [value.replace("\\,", ",")]:
        name, equals, text = item.partition("=")
        call.defines[name] = text if equals else "1"


def _undefine(call: Invocation, value: str) -> None:
    for name in _items(value):
        if call.defines.pop(name, None) is None:
            call.header_flags.append(f"-U{name}")


def _search(flag: str) -> Action:
    """The system's own headers, and those of NVIDIA's toolkit, would hide ours."""

    def add(call: Invocation, value: str) -> None:
        for folder in map(os.path.abspath, _items(value)):
            if folder != "/usr/include" and not os.path.isfile(f"{folder}/crt/host_defines.h"):
                call.header_flags.append(flag + folder)

    return add


def _pre_include(call: Invocation, value: str) -> None:
    for name in _items(value):
        call.header_flags += ["-include", os.path.abspath(name) if os.path.isfile(name) else name]


def _standard(call: Invocation, value: str) -> None:
    if not (named := re.fullmatch(r"(?:c|gnu)\+\+(03|11|14|17|20|23)", value)):
        raise ValueError("it may be c++03 to c++23")
    call.cpp_flags = list(_AS_BEFORE_CPP20) if named[1] < "20" else [f"-std={value}"]


def _language(call: Invocation, value: str) -> None:
    _only("c", "c++", "cu")(call, value)
    call.language = value


def _optimise(call: Invocation, value: str) -> None:
    if value not in ("0", "1", "2", "3", "4", "s", "fast"):
        raise ValueError("it may be 0 to 3")
    call.host_flags.append(f"-O{value}")


def _architecture(call: Invocation, value: str) -> None:
    """Where a command names both, ``compute_XY`` is what sets ``__CUDA_ARCH__``."""
    if value in ("native", "all", "all-major"):
        call.architectures.append(_BEST_ARCH)
    elif named := re.match(r"(?:.*arch=)?[\"']?(?:sm|compute|lto)_(\d+)", value):
        call.architectures.append(int(named[1]))
    else:
        raise ValueError("it names no architecture, such as sm_80")


def _fast_math(call: Invocation, _value: str) -> None:
    call.defines["__USE_FAST_MATH__"] = "1"
    call.device.flags.append("-fapprox-func")


def _flush(call: Invocation, value: str) -> None:
    call.device.flags.append(f"-f{'' if _is_true(value) else 'no-'}gpu-flush-denormals-to-zero")


def _fuse(call: Invocation, value: str) -> None:
    fused = ["-ffp-contract=fast-honor-pragmas", "-U__WL_NO_FMAD"]
    call.device.flags += fused if _is_true(value) else ["-ffp-contract=off", "-D__WL_NO_FMAD"]


def _precise(call: Invocation, value: str) -> None:
    """The exact result is also one that ``false`` allows."""
    if _is_true(value):
        call.device.flags.append("-fno-approx-func")


def _registers(call: Invocation, value: str) -> None:
    if not value.isdigit():
        raise ValueError("it takes a number")
    call.device.maxrregcount = int(value) or None
    budgets.limit_for(call.device.maxrregcount)


def _default_stream(call: Invocation, value: str) -> None:
    _only("legacy", "null", "per-thread")(call, value)
    call.device.per_thread_stream = value == "per-thread"
    if call.device.per_thread_stream:
        call.defines["CUDA_API_PER_THREAD_DEFAULT_STREAM"] = "1"


def _for_host(call: Invocation, value: str) -> None:
    for word in _words(value):
        if re.match(r"-f(open|no-open)mp", word):  # The pragmas are ignored, and the team is one.
            call.defines |= {} if "no-" in word else {"_OPENMP": "201511"}
        elif word.startswith("-Wl,"):
            call.linker_flags += word.split(",")[1:]
        elif re.match(r"-std=\w+\+\+", word):
            _standard(call, word.removeprefix("-std="))
        elif word in ("-shared", "-static", "-m32"):
            raise ValueError("the result is always a dynamically linked program of 64 bits")
        elif not re.match(r"-W|-g|-rdynamic|-pedantic", word):
            call.host_flags.append(word)


def _for_ptxas(call: Invocation, value: str) -> None:
    for word in _words(value):
        if limit := re.fullmatch(r"--?maxrregcount=(.*)", word):
            _registers(call, limit[1])
        elif not re.fullmatch(r"-v|--verbose|-O[0-3]|--?warn.*|-w|-d[ls]cm=\w+", word):
            raise ValueError(f"{word} is not")


#: Options without a value, by all their names.
_SWITCHES: dict[str, Action] = {
    "-c --compile -dc --device-c -dw --device-w": _phase("compile"),
    "-link --link": _phase("link"),
    "-lib --lib": _phase("lib"),
    "-dlink --device-link": _phase("device-link"),
    "-ptx --ptx": _phase("ptx"),
    "-E --preprocess": _phase("preprocess"),
    "-M --generate-dependencies -MM --generate-nonsystem-dependencies": _phase("dependencies"),
    "-run --run": _phase("run"),
    "-V --version": _phase("version"),
    "-h --help": _phase("help"),
    "-MD --generate-dependencies-with-compile -MMD": _set("writes_dependencies", lambda _: True),
    "-MP --generate-dependency-targets": _set("phony_dependencies", lambda _: True),
    "-G --device-debug": lambda call, _: setattr(call.device, "debug", True),
    "-use_fast_math --use_fast_math": _fast_math,
    "-g --debug -lineinfo --generate-line-info -m64 --m64 -pthread -w --disable-warnings"
    " -v --verbose -res-usage --resource-usage -src-in-ptx --source-in-ptx -dlto --dlto"
    " -extended-lambda --extended-lambda -expt-extended-lambda --expt-extended-lambda"
    " -expt-relaxed-constexpr --expt-relaxed-constexpr -restrict --restrict"
    " -Wno-deprecated-gpu-targets --Wno-deprecated-gpu-targets -Wno-deprecated-declarations"
    " -allow-unsupported-compiler --allow-unsupported-compiler -err-no --display-error-number"
    " -forward-unknown-to-host-compiler --forward-unknown-to-host-compiler"
    " -extra-device-vectorization --extra-device-vectorization -Wreorder --Wreorder": _accept,
}
#: Options with a value.
_SETTINGS: dict[str, Action] = {
    "-o --output-file": _set("output", Path),
    "-odir --output-directory": _set("output_folder", Path),
    "-x --x": _language,
    "-D --define-macro": _define,
    "-U --undefine-macro": _undefine,
    "-I --include-path": _search("-I"),
    "-isystem --system-include": _search("-I"),
    "-include --pre-include": _pre_include,
    "-l --library": lambda call, value: call.inputs.extend(f"-l{name}" for name in _items(value)),
    "-L --library-path": lambda call, value: call.library_folders.extend(_items(value)),
    "-O --optimize": _optimise,
    "-std --std": _standard,
    "-arch --gpu-architecture -gencode --generate-code": _architecture,
    "-ftz --ftz": _flush,
    "-fmad --fmad": _fuse,
    "-prec-div --prec-div -prec-sqrt --prec-sqrt": _precise,
    "-maxrregcount --maxrregcount": _registers,
    "-default-stream --default-stream": _default_stream,
    "-Xcompiler --compiler-options": _for_host,
    "-Xlinker --linker-options": lambda call, value: call.linker_flags.extend(_words(value)),
    "-Xptxas --ptxas-options": _for_ptxas,
    "-MF --dependency-output": _set("dependency_file", Path),
    "-MT --dependency-target-name": _set("dependency_target", str),
    "-run-args --run-args": lambda call, value: call.run_arguments.extend(_items(value)),
    "-m --machine": _only("64"),
    "-rdc --relocatable-device-code": lambda _, value: _is_true(value),
    "-code --gpu-code -ccbin --compiler-bindir -cudart --cudart -t --threads -Werror --Werror"
    " -Xcudafe -Xfatbin -diag-suppress --diag-suppress -diag-warn --diag-warn"
    " -split-compile --split-compile -ftemplate-backtrace-limit": _accept,
}
_SWITCH, _SETTING = (
    {name: action for names, action in table.items() for name in names.split()}
    for table in (_SWITCHES, _SETTINGS)
)
_JOINED = re.compile(r"(-isystem|-[DUILlOmt])(.+)", re.S)  # The value follows the name directly.
_NOT_JOINED = ("-ltoir", "-ldir", "-time", "-target-dir", "-Ofc")


def parse_arguments(arguments: Sequence[str]) -> Invocation:
    """Raises InputError, with the option, for what is not supported."""
    call, words = Invocation(), _expanded(arguments)
    for word in words:
        name, equals, value = word.partition("=")
        if not word.startswith("-"):
            call.inputs.append(word)
            continue
        if word in _SWITCH:
            action = _SWITCH[word]
        elif name in _SETTING:
            action = _SETTING[name]
            if not equals:
                value = _value_of(name, words)
        elif re.fullmatch(r"-W[al-z].*|-f(PI[CE]|pi[ce]|openmp)|-m(arch|tune)=.*", word):
            action, value = _for_host, word.replace(",", "\\,")
        elif (joined := _JOINED.fullmatch(word)) and name not in _NOT_JOINED:
            name, value = joined.groups()
            action = _SETTING[name]
        else:
            raise InputError(f"the option {word} is not supported")
        try:
            action(call, value)
        except ValueError as error:
            raise InputError(f"the option {name} {value} is not supported: {error}") from None
    return call


def _value_of(name: str, words: Iterator[str]) -> str:
    if (value := next(words, None)) is None:
        raise InputError(f"the option {name} needs a value")
    return value


def _expanded(arguments: Sequence[str], depth: int = 0) -> Iterator[str]:
    """The arguments, with those of each file of options in its place."""
    words = iter(arguments)
    for word in words:
        name, equals, value = word.partition("=")
        if name not in ("-optf", "--options-file"):
            yield word
            continue
        for file in _items(value if equals else _value_of(name, words)):
            try:
                if depth > _DEEPEST_OPTION_FILES:
                    raise ValueError("it includes itself")
                listed = shlex.split(read_text(Path(file)))
            except ValueError as error:
                raise InputError(f"cannot read the options in {file}: {error}") from None
            yield from _expanded(listed, depth + 1)

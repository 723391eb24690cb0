"""Link a host program with the client, the parts of libc++ that it uses, and the system's libc.

All of libc++ takes a minute to build, so a part is built when a program first misses it. Exceptions
and ``new`` come from the system's libstdc++, which NumPy needs too.
"""

import ctypes
import os
import re
import sys
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from warploom.arch.cache import cache_folder
from warploom.arch.errors import CompileError
from warploom.arch.hashing import digest, file_hash, sources_hash
from warploom.compiler import sealed, toolchain

_HERE = Path(__file__).parent
_SYSTEM = ("libstdc++.so.6", "libm.so.6", "libgcc_s.so.1", "libpthread.so.0", "libc.so.6")

# The sources of libc++ that are built when a missing symbol matches. ``+`` joins several into one.
_STREAMS = "locale ios+iostream+ios.instantiations+system_error+call_once error_category+memory"
_STRINGS = "string+stdexcept"
_PARTS = {
    r"stream|ios_base|locale|::w?c(out|err|in|log)$|ctype": f"{_STREAMS} {_STRINGS} exception",
    r"system_error|_category|error_co|__call_once": _STREAMS,
    r"basic_[io]fstream|basic_filebuf": "fstream",
    r"basic_string<|to_w?string|::sto(i|l|ul|ll|ull|f|d|ld)\(|(logic|runtime)_error": _STRINGS,
    r"std::bad_|exception": "exception",
    r"__shared_|bad_weak_ptr|::align\(|__sp_mut": "error_category+memory",
    r"_clock::": "chrono",
    r"__next_prime|__hash_memory": "hash",
    r"__sort<": "algorithm",
    r"random_device": "random",
    r"bad_function_call": "functional",
    r"verbose_abort": "verbose_abort",
    r"::thread|this_thread|__thread_": "thread future",
    r"mutex": "mutex mutex_destructor shared_mutex",
    r"condition_variable": "condition_variable condition_variable_destructor",
    r"future|promise|__assoc_": "future",
    r"bad_optional": "optional",
    r"bad_variant": "variant",
    r"bad_any": "any",
    r"placeholders": "bind",
    r"valarray|gslice": "valarray",
    r"regex|__get_classname|__get_collation|__match_any": "regex",
    r"atomic_(wait|notify|monitor)": "atomic",
    r"barrier": "barrier",
    r"::pmr::": "memory_resource",
    r"(to|from)_chars|_Floating_|__[df]2(s|exp|fixed)": "charconv ryu/d2fixed ryu/d2s ryu/f2s",
    r"filesystem::": "filesystem/path filesystem/operations filesystem/filesystem_error "
    "filesystem/directory_entry filesystem/directory_iterator filesystem/filesystem_clock",
    r"__muloti4": "filesystem/int128_builtins",
}
_PART_FLAGS = (
    *("-D_LIBCPP_BUILDING_LIBRARY", "-D_LIBCPP_REMOVE_TRANSITIVE_INCLUDES"),
    *("-DLIBSTDCXX", "-D__GLIBCXX__", "-DLIBC_NAMESPACE=__llvm_libc_common_utils"),
)
_MISSING = re.compile(r"undefined (?:hidden )?symbol: (.*)\n>>> referenced by (.*)")


def link_program(inputs: Sequence[str | Path], exported: Iterable[str], output: Path) -> None:
    """Make an executable of lld's ``inputs``, whose ``exported`` symbols can be found."""
    loader, libraries = system_libraries()
    options = ["-pie", "--gc-sections", "--eh-frame-hdr", "--error-limit=0", "-z", "now"]
    options += ["--allow-shlib-undefined", "--dynamic-linker", loader, "-o", output]
    options += [f"--export-dynamic-symbol={symbol}" for symbol in exported]
    options += ["-rpath", os.path.dirname(libraries[0]), _client(), *inputs]
    while True:
        built = sorted(filter(_is_whole, _folder().glob("libc++-*.o")))
        try:
            return toolchain.link([*options, "--start-lib", *built, "--end-lib", *libraries])
        except CompileError as error:
            missing = _MISSING.findall("\n".join(error.__notes__))
            if not missing:
                raise
        parts = _parts_for(name for name, _ in missing if re.search("std::|^__", name))
        if not (parts := [part for part in parts if _object(part) not in built]):
            name, place = missing[0]
            line = re.match(r".*?:\d+ \((.*)\)|(.*:\d+)$", place)
            where = f"{(line[1] or line[2]).removeprefix('./')}: " if line else ""
            raise CompileError(f"{where}error: undefined reference to {name} in host code")
        _build_parts(parts)


def build_ahead(source: str) -> None:
    """Build what a program with this text is all but sure to need."""
    _client()
    if re.search(r"std::c(out|in)\b|\bcout *<<|stringstream", source):
        _build_parts(_parts_for(["stream"]))


def _client() -> Path:
    flags = ["-O1", f"-I{toolchain.INCLUDE}", "-fno-exceptions"]
    headers = (toolchain.INCLUDE / name for name in ("driver_types.h", "host_defines.h"))
    key = sources_hash(_HERE / "client.cpp", _HERE / "arithmetic.h", *headers)
    return _compile(_folder() / f"client-{key}.o", f'#include "{_HERE / "client.cpp"}"', flags)


@cache
def system_libraries() -> tuple[str, list[str]]:
    """The dynamic loader and the libraries, as this very process has them."""
    if sys.platform != "linux":
        raise CompileError("host code runs on Linux only")
    try:
        for name in _SYSTEM:
            ctypes.CDLL(name)
    except OSError as error:
        raise CompileError(f"host code needs a library that is missing: {error}") from None
    mapped = re.findall(r" (/.*\.so[.\d]*)$", Path("/proc/self/maps").read_text(), re.M)

    def path(stem: str) -> str:
        return next(path for path in mapped if re.search(rf"/{stem}(-[\d.]+)?\.so[^/]*$", path))

    loader = path(r"ld(-linux[-\w]*)?")
    return loader, [*(path(re.escape(name.partition(".")[0])) for name in _SYSTEM), loader]


def _parts_for(symbols: Iterable[str]) -> list[str]:
    """In the table's order, which starts with the slowest."""
    names = [re.sub(r"\(.+", "(", name) for name in symbols]
    wanted = [part for key, part in _PARTS.items() if any(re.search(key, n) for n in names)]
    return list(dict.fromkeys(" ".join(wanted).split()))


def _object(part: str) -> Path:
    return _folder() / f"libc++-{part.replace('/', '-')}.o"


def _build_parts(parts: list[str]) -> None:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(_build_part, parts))


def _build_part(part: str) -> Path:
    sources = toolchain.zig_folder() / "lib" / "libcxx"
    flags = [*_PART_FLAGS, f"-I{sources / 'src'}", f"-I{sources / 'libc'}"]
    flags.append("-O1" if part == "algorithm" else "-O0")  # Only sorting is worth the wait.
    if part not in f"{_STREAMS} {_STRINGS}".split():  # Those build faster as C++20.
        flags.append("-std=c++23")
    text = "".join(f'#include "{sources / "src" / name}.cpp"\n' for name in part.split("+"))
    return _compile(_object(part), text, flags)


def _compile(output: Path, text: str, flags: list[str]) -> Path:
    if not _is_whole(output):
        with sealed.workshop(output.parent) as work:
            partial = work / "part.o"
            toolchain.clang([*_library_flags(), *flags, "-xc++", "-", "-c", "-o", partial], text)
            sealed.write(output.with_suffix(".sum"), file_hash(partial), b"", work)
            partial.replace(output)
    return output


def _is_whole(file: Path) -> bool:
    """Whether an object file is as it was made."""
    kept = sealed.read(file.with_suffix(".sum"))
    return kept is not None and file.is_file() and kept[0] == file_hash(file)


def _library_flags() -> list[str]:
    return [*toolchain.library_flags(), "-fPIE", "-ffunction-sections", "-fdata-sections"]


def _folder() -> Path:
    return cache_folder(f"host/{_library_key()}")


@cache
def _library_key() -> str:
    return digest(_library_flags(), _PART_FLAGS, _PARTS, sources_hash(tools=["ziglang"]))

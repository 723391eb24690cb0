"""Run the clang and lld of the ``ziglang`` wheel, and turn their complaints into errors."""

import errno
import importlib.util
import os
import platform
import re
import signal
import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from warploom.arch.errors import CompileError
from warploom.arch.hashing import digest, sources_hash
from warploom.compiler import intrinsics, libraries

INCLUDE = Path(__file__).parent / "include"

_GPU, _PTX_VERSION = "sm_70", "+ptx73"

#: For clang as a compiler of C or of LLVM's IR to PTX.
NVPTX = ("--target=nvptx64-nvidia-cuda", f"-march={_GPU}", f"--cuda-feature={_PTX_VERSION}")
NVPTX += ("--cuda-path=/nonexistent", "-nogpulib")

#: As with nvcc, this header comes before every CUDA file.
PRELUDE = ("-include", "cuda_runtime.h")

_LIBRARY_DEFINES = (
    "__GLIBC_MINOR__=31",
    "_LIBCPP_ABI_VERSION=1",
    "_LIBCPP_ABI_NAMESPACE=__1",
    "_LIBCPP_HAS_THREADS=1",
    "_LIBCPP_HAS_MONOTONIC_CLOCK",
    "_LIBCPP_HAS_TERMINAL",
    "_LIBCPP_HAS_MUSL_LIBC=0",
    "_LIBCPP_DISABLE_VISIBILITY_ANNOTATIONS",
    "_LIBCPP_HAS_VENDOR_AVAILABILITY_ANNOTATIONS=0",
    "_LIBCPP_HAS_FILESYSTEM=1",
    "_LIBCPP_HAS_RANDOM_DEVICE",
    "_LIBCPP_HAS_LOCALIZATION",
    "_LIBCPP_HAS_UNICODE",
    "_LIBCPP_HAS_WIDE_CHARACTERS",
    "_LIBCPP_HAS_TIME_ZONE_DATABASE",
    "_LIBCPP_PSTL_BACKEND_SERIAL",
    "_LIBCPP_HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE",
    "_LIBCPP_ASSERTION_SEMANTIC_DEFAULT=_LIBCPP_ASSERTION_SEMANTIC_IGNORE",
)


@cache
def fingerprint() -> str:
    """A hash of all that decides what a source compiles to."""
    used = (
        f"arch/{name}.py" for name in ("address_map", "commands", "encoding", "fragments", "isa")
    )
    return digest(platform.machine(), sources_hash("compiler", *used, tools=["ziglang"]))


@cache
def zig_folder() -> Path:
    """The folder of the installed ``ziglang`` wheel."""
    spec = importlib.util.find_spec("ziglang")
    if spec is None or spec.origin is None:
        raise CompileError("the ziglang package, which carries clang, is not installed")
    return Path(spec.origin).parent


def is_users(file: str) -> bool:
    """Whether a file is none of the headers that come with the compiler."""
    return not file.startswith(system_folders())


def system_folders() -> tuple[str, ...]:
    """How the names of those headers start."""
    return str(INCLUDE), str(zig_folder()), "<built", str(libraries.cccl_folder())


def library_flags(*, for_c: bool = False) -> list[str]:
    """Flags for this machine, with the standard libraries that come with the compiler."""
    arm = platform.machine().lower() in ("aarch64", "arm64")
    cpu, family = ("aarch64", "aarch64") if arm else ("x86_64", "x86")
    library = [
        *([] if for_c else ["libcxx/include", "libcxxabi/include"]),
        "include",
        f"libc/include/{family}-linux-gnu",
        "libc/include/generic-glibc",
        f"libc/include/{family}-linux-any",
        "libc/include/any-linux-any",
    ]
    return [
        *(f"--target={cpu}-linux-gnu", "-std=gnu17" if for_c else "-std=c++20", "-nostdinc"),
        *(f"-isystem{zig_folder() / 'lib' / folder}" for folder in library),
        *(f"-D{define}" for define in _LIBRARY_DEFINES),
    ]


def host_flags(*, for_c: bool = False) -> list[str]:
    """Flags that parse a file of C or C++, which may include CUDA's headers."""
    return [
        f"-idirafter{libraries.stand_in_folder()}",
        *(f"-isystem{INCLUDE}", f"-isystem{libraries.cccl_folder()}"),
        *library_flags(for_c=for_c),
        # As with nvcc, memory may be read as another type than it was written as, and a float that
        # is out of an integer's range is clamped.
        *("-fno-strict-aliasing", "-fno-strict-float-cast-overflow", "-fno-math-errno"),
    ]


def cuda_flags() -> list[str]:
    """Flags that parse a file as CUDA, with the host's type sizes, for either side.

    The `PRELUDE` is not among them.
    """
    return [
        *("-x", "cuda", *host_flags()),
        *("-nocudainc", "-nocudalib", "--cuda-path=/nonexistent"),
        *(f"--cuda-gpu-arch={_GPU}", f"--cuda-feature={_PTX_VERSION}"),
        *("-Xclang", "-target-sdk-version=12.0", "-fno-threadsafe-statics"),
        f"-isystem{intrinsics.folder()}",
    ]


def clang(arguments: Sequence[str | Path], source: str | None = None) -> str:
    """Run clang, with ``source`` as its standard input, and return its standard output."""
    # Some warnings, such as that of narrowing, are errors to clang but not to nvcc.
    command, logs = ["clang", "-Wno-everything", "-fno-color-diagnostics", *arguments], set()
    while (result := _zig(command, source)).returncode:
        if result.stderr in logs or not libraries.supply_header(result.stderr):
            raise _error(result.stderr)
        logs.add(result.stderr)
    return result.stdout


def assemble(code: str, output: Path) -> None:
    """Turn assembly for the device into an object file."""
    flags = "--target=riscv32-unknown-elf", "-march=rv32i", "-mno-relax", "-gdwarf-4", "-g0"
    clang([*flags, "-c", "-x", "assembler", "-", "-o", output], code)


def quoted(text: str | bytes | Path) -> str:
    """As a string of the assembler's."""
    return '"' + "".join(f"\\{byte:03o}" for byte in os.fsencode(text)) + '"'


def link(arguments: Sequence[str | Path]) -> None:
    """Run lld."""
    result = _zig(["ld.lld", "--color-diagnostics=never", *arguments], None)
    if result.returncode:
        raise _error(result.stderr)


def archive(arguments: Sequence[str | Path]) -> None:
    """Run ar."""
    if (result := _zig(["ar", *arguments], None)).returncode:
        raise _error(result.stderr)


def _zig(arguments: Sequence[str | Path], source: str | None) -> subprocess.CompletedProcess[str]:
    result = subprocess.run(
        [zig_folder() / "zig", *arguments],
        input=source or "",
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        check=False,
    )
    if result.returncode == -signal.SIGXFSZ:  # The tool is ended before it can say so.
        raise CompileError(f"the compiler cannot write its output: {os.strerror(errno.EFBIG)}")
    return result


def _error(log: str) -> CompileError:
    """The first error is the message; all that the tool said is attached as a note."""
    lines = log.splitlines()
    first = next((line for line in lines if "error: " in line), "the compiler failed")
    if first in lines[:-1]:
        place, mark, message = first.partition("error: ")
        first = place + mark + libraries.explain(message, lines[lines.index(first) + 1])
    if not is_users(first):
        # A misused header: point at the user's line that led there.
        places = re.findall(r"^(?:In file included from )?(.+?:\d+):(?:\d+: note|$)", log, re.M)
        own = [place for place in places if is_users(place)]
        if own:
            first = f"{own[-1]}: error: {first.partition('error: ')[2]}"
    error = CompileError(first)
    error.add_note(log.rstrip())
    return error

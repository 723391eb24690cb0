"""QEMU's user mode for RV32: finding or installing it, and running a memory image on it."""

import shutil
import struct
import subprocess
import tarfile
import tempfile
from pathlib import Path

from filelock import FileLock

from warploom.arch.cache import cache_folder
from warploom.arch.errors import SimulatorError
from warploom.external.toolchain import Progress, quiet, version_of

DEBIAN_KEYS = Path("/usr/share/keyrings/debian-archive-keyring.gpg")

_NAME, _OLDEST = "qemu-riscv32", (8, 2)  # The first whose Zicond is not experimental.
_CPU = "rv32,zfh=true,zba=true,zbb=true,zicond=true"
#: The program in Debian 13's package is static, so it also runs on other releases.
_SOURCE = f"deb [signed-by={DEBIAN_KEYS}] http://deb.debian.org/debian trixie main\n"
_SECONDS = 60


def _works(program: str | Path) -> bool:
    version = version_of(Path(program), "--version")
    return bool(version) and tuple(map(int, version.split("."))) >= _OLDEST


def _run(*command: str | Path, folder: Path) -> bytes:
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, check=False)
    except OSError as error:
        raise SimulatorError(f"cannot install QEMU: {error}") from None
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise SimulatorError(f"cannot install QEMU: {command[0]} says: {cause}")
    return done.stdout


def _download(program: Path) -> None:
    """With lists of its own, apt checks the signatures but needs no root and changes nothing."""
    with tempfile.TemporaryDirectory(prefix="warploom-") as name:
        folder = Path(name)
        (folder / "lists" / "partial").mkdir(parents=True)
        (folder / "sources.list").write_text(_SOURCE)
        settings = {"Etc::sourcelist": folder / "sources.list", "Etc::sourceparts": "-"}
        settings |= {"State::lists": folder / "lists", "Cache": folder}
        apt = ["apt-get", *(f"-oDir::{key}={value}" for key, value in settings.items())]
        _run(*apt, "--error-on=any", "update", folder=folder)
        _run(*apt, "download", "qemu-user", folder=folder)
        command = ["dpkg-deb", "--fsys-tarfile", *folder.glob("*.deb")]
        with (
            subprocess.Popen(command, stdout=subprocess.PIPE) as unpacking,
            tarfile.open(fileobj=unpacking.stdout, mode="r|") as files,
        ):
            for member in files:
                if member.name == f"./usr/bin/{_NAME}" and (file := files.extractfile(member)):
                    program.write_bytes(file.read())
                    program.chmod(0o755)


def find(progress: Progress = quiet) -> Path:
    """QEMU from ``PATH`` if it is recent enough, or else from the cache. That needs Debian."""
    if (found := shutil.which(_NAME)) and _works(found):
        return Path(found)
    program = cache_folder("tools") / _NAME
    with FileLock(program.with_suffix(".lock")):
        if not _works(program):
            if not DEBIAN_KEYS.is_file():
                raise SimulatorError(f"no {_NAME} of version 8.2 or later found: install qemu-user")
            progress("installing QEMU from Debian")
            _download(program)
            if not _works(program):
                raise SimulatorError(f"QEMU was installed as {program} but does not run")
    return program


def _elf(entry: int, segments: dict[int, bytes]) -> bytes:
    """An executable for 32-bit RISC-V, in which each segment may be read, written and run."""
    header_bytes, entry_bytes, page = 52, 32, 4096
    executable, risc_v, load, all_rights = 2, 243, 1, 7
    head = struct.pack("<4s3B9x", b"\x7fELF", 1, 1, 1)  # 32 bits, little-endian, version 1.
    head += struct.pack("<2H5I", executable, risc_v, 1, entry, header_bytes, 0, 0)
    head += struct.pack("<3H6x", header_bytes, entry_bytes, len(segments))
    contents = b""
    for address, data in sorted(segments.items()):
        contents += bytes((address - len(contents)) % page)
        place = page + len(contents), address, address, len(data), len(data)
        head += struct.pack("<8I", load, *place, all_rights, page)
        contents += data
    return head.ljust(page, b"\0") + contents


def run(entry: int, segments: dict[int, bytes]) -> bytes:
    """What a Linux program prints, whose memory has each of ``segments`` at its address."""
    with tempfile.TemporaryDirectory(prefix="warploom-") as folder:
        (path := Path(folder) / "program").write_bytes(_elf(entry, segments))
        path.chmod(0o700)
        command = [find(), "-cpu", _CPU, path]
        try:
            done = subprocess.run(command, cwd=folder, capture_output=True, timeout=_SECONDS)
        except subprocess.TimeoutExpired:
            raise SimulatorError(f"QEMU has not ended after {_SECONDS} s") from None
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip()
        raise SimulatorError(f"QEMU ended with status {done.returncode}: {cause}")
    return done.stdout

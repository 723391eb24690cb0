"""The result of one part, kept as JSON: what was found, in which sources, with what tools."""

import json
import platform
from dataclasses import asdict, dataclass
from importlib import metadata
from pathlib import Path

from warploom.arch.errors import InputError
from warploom.arch.hashing import sources_hash
from warploom.external import toolchain
from warploom.files.documents import read_document, validated
from warploom.files.saving import replacing_text
from warploom.tb.signoff.part import ROOT, Findings

FORMAT, VERSION = "warploom sign-off result", 1


@dataclass(frozen=True, kw_only=True)
class Result:
    """``sources`` is the ``checked_hash`` of the code that was checked."""

    part: str
    seed: int
    quick: bool
    sources: str
    findings: Findings

    def save(self, folder: Path) -> None:
        """Write ``PART.json`` into the folder."""
        with replacing_text(folder / f"{self.part}.json") as file:
            file.write(json.dumps({"format": FORMAT, "version": VERSION, **asdict(self)}, indent=1))
            file.write("\n")

    @staticmethod
    def load(folder: Path, part: str) -> "Result | None":
        """The kept result of a part, if there is one."""
        path = folder / f"{part}.json"
        if not path.exists():
            return None
        result = validated(Result, read_document(path, FORMAT, VERSION), path)
        if result.part != part:
            raise InputError(f"{path} holds the result of {result.part}")
        return result


def checked_hash(*, with_tests: bool) -> str:
    """Changes with the package and the versions that it is locked to, and maybe with its tests."""
    tests = (
        ["tb", ROOT / "tests", ROOT / "examples" / "soc"]
        if with_tests
        else ["tb/signoff", "tb/random", "tb/formal"]
    )
    return sources_hash(".", "hw", "refmodels", ROOT / "requirements.lock", *tests)[:12]


def common_tools() -> dict[str, str]:
    """The versions of the tools under every part."""
    tools = {name: metadata.version(name) for name in ("amaranth", "cocotb", "numpy", "ziglang")}
    verilator = toolchain.verilator().version.split()[1]
    return tools | {"verilator": verilator, "python": platform.python_version()}

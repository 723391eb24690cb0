"""Make one module of a program's units, so that a kernel may call into another file.

Without ``-rdc``, each file of nvcc's has names of its own. So a kernel, function or variable that
several units define gets each one's tag. What C++ merges, such as a template, is merged.
"""

import re
from collections import Counter
from collections.abc import Container, Sequence
from pathlib import Path

from warploom.arch.cache import cache_folder
from warploom.arch.config import Config
from warploom.arch.hashing import digest
from warploom.compiler import budgets, front_end, pipeline, sealed, toolchain
from warploom.compiler.binary import Binary
from warploom.compiler.ir import NAME
from warploom.compiler.projects.units import Unit

_DEFINITION = re.compile(rf"^define ([^@]*)@({NAME})\(|^@({NAME}) = (?!external)((?:\w+ )*)", re.M)
_MERGED_OR_LOCAL = re.compile(r"\b(linkonce|weak|internal|private|appending|available_externally)")
_REFERENCE = re.compile(rf'c?"[^"\n]*"|([@$])({NAME})')
_NO_PASSES = ("-Xclang", "-disable-llvm-passes", "-fno-discard-value-names", "-emit-llvm")


def symbol_in(symbols: Container[str], name: str, tag: int) -> str:
    """What the module calls the ``name`` of the unit with that tag."""
    return _tagged(name, tag) if _tagged(name, tag) in symbols else name


def _tagged(name: str, tag: int) -> str:
    return f"{name}${tag:x}"


def link_device_code(
    units: Sequence[Unit],
    *,
    debug: bool = False,
    sanitized: bool = False,
    config: Config | None = None,
) -> Binary:
    """Compile the units, or find their module in the cache. The options are `compile_cuda`'s."""
    limit = min(map(budgets.limit_for, [None, *(unit.options.maxrregcount for unit in units)]))
    flags = front_end.DEBUG * debug + ["-D__WL_FOLDED"] * bool(config and config.serial)
    folder = cache_folder("kernels")
    tags = [(unit.tag, unit.options.debug) for unit in units]
    entry = folder / digest(toolchain.fingerprint(), tags, flags, sanitized, limit)
    if kept := sealed.read(entry):
        return Binary(kept[1])
    with sealed.workshop(folder) as work:
        if flags or sanitized:
            units = [unit.parsed_again(flags, work, sanitized=sanitized) for unit in units]
        debug = debug or any(unit.options.debug for unit in units)
        if units:
            elf = pipeline.build(
                _joined(units, work), work, limit, debug=debug, sanitized=sanitized
            )
        else:
            elf = pipeline.build_ptx("", "", work, limit)
        sealed.write(entry, None, elf, work)
    return Binary(elf)


def _joined(units: Sequence[Unit], work: Path) -> str:
    if len(units) == 1:
        return units[0].ir
    own = [_own_names(unit.ir) for unit in units]
    owners = Counter(name for names in own for name in names)
    first, *others = (
        _renamed(unit, {name for name in names if owners[name] > 1})
        for unit, names in zip(units, own, strict=True)
    )
    command = [*toolchain.NVPTX, *_NO_PASSES, "-x", "ir", "-"]
    linked = []
    for n, ir in enumerate(others):
        toolchain.clang([*command, "-c", "-o", work / f"{n}.bc"], ir)
        linked += ["-Xclang", "-mlink-bitcode-file", "-Xclang", work / f"{n}.bc"]
    return toolchain.clang([*command, *linked, "-S", "-o-"], first)


def _own_names(ir: str) -> set[str]:
    """A static kernel has the linkage of a template, so no kernel is ever merged."""
    return {
        function or variable
        for before, function, variable, after in _DEFINITION.findall(ir)
        if "ptx_kernel" in before or not _MERGED_OR_LOCAL.search(before + after)
    }


def _renamed(unit: Unit, names: set[str]) -> str:
    def reference(found: re.Match[str]) -> str:
        return found[1] + _tagged(found[2], unit.tag) if found[2] in names else found[0]

    return _REFERENCE.sub(reference, unit.ir) if names else unit.ir

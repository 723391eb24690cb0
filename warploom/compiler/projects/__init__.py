"""Programs of several files, built as nvcc builds them.

An object file is one of this machine's, with the device's side of its source in an extra section.
The linker gathers those sections, and the program's kernels are compiled from them as one module.
"""

from warploom.compiler.projects.building import SOURCE_OR_OBJECT, build
from warploom.compiler.projects.device_link import link_device_code, symbol_in
from warploom.compiler.projects.options import Invocation, parse_arguments
from warploom.compiler.projects.units import Unit, is_linked, units_of

__all__ = [
    "SOURCE_OR_OBJECT",
    "Invocation",
    "Unit",
    "build",
    "is_linked",
    "link_device_code",
    "parse_arguments",
    "symbol_in",
    "units_of",
]

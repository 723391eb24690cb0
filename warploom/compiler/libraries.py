"""Headers that are supplied when clang first misses them.

CUB, Thrust and libcu++ are installed then. For a library that is not supported, an empty stand-in
is written, so that only its use is an error.
"""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from warploom.arch.cache import cache_folder
from warploom.arch.errors import CompileError, SimulatorError
from warploom.compiler import sealed
from warploom.external import toolchain

#: For each missing feature: a pattern for its headers, and one for its names in a source.
_MISSING = {
    "CUTLASS": (r"(cutlass|cute)/.+", r"cutlass\b|cute\s*::|namespace\s+cute\b"),
    "this part of cuBLAS": (r"cublas\w*\.h", r"cublas|CUBLAS_"),
    "cuRAND": (r"curand\w*\.h", r"curand|CURAND_"),
    "cuFFT": (r"cufft\w*\.h", r"cufft|CUFFT_"),
    "cuDNN": (r"cudnn\w*\.h", r"cudnn|CUDNN_"),
    "cuSPARSE": (r"cusparse\w*\.h", r"cusparse|CUSPARSE_"),
    "cuSOLVER": (r"cusolver\w*\.h", r"cusolver|CUSOLVER_"),
    "this part of NVTX": (r"", r"nvtx"),
    "NCCL": (r"nccl\.h", r"nccl[A-Z]"),
    "NVRTC": (r"nvrtc\.h", r"nvrtc[A-Z]"),
    "FP8": (r"cuda_fp8\.h", r"__nv_fp8"),
    "a texture reference": (r"", r"cuda(Bind|Unbind)(Texture|Surface)|(texture|surface)(?=\s*<)"),
    "a mipmap or a gather": (r"", r"cuda\w*Mipmapped|tex\w+(Lod|Grad|gather)"),
    "the driver API": (
        r"cudaTypedefs\.h",
        r"CU(result|device|context|module|function|tensorMap|mem)|cu(Init|Device|Ctx|Mem|Module)",
    ),
    "sharing memory between processes": (r"", r"cudaIpc|cudaMemPool(Create|Export|Import)"),
    "a conditional node": (r"", r"cudaGraph\w*Cond"),
    "this part of the graph API": (r"", r"cudaGraph(?!ics)"),
    "interoperation with graphics": (r"cuda_\w+_interop\.h", r"cudaGraphics"),
}
_PARTS_OF_THE_RUNTIME = (
    r"(builtin|device)_types\.h|(common|vector|device_double)_functions\.h|crt/\w+\.h"
    r"|host_config\.h|sm_\d+_\w+\.h|cuda_device_runtime_api\.h|channel_descriptor\.h"
    r"|(cuda_)?(texture|surface)_\w+\.h|driver_functions\.h"
)
_SCOPES = ("cute", "texture", "surface")  # Only what follows tells them from a name of the user's.
_CCCL = r"(cub|thrust|cuda|nv)/.+"
_EVERYDAY = (
    "algorithm array bitset chrono climits cmath complex cstdint cstdio cstdlib cstring deque "
    "functional iomanip iostream limits map memory numeric queue random set sstream stack string "
    "tuple unordered_map unordered_set utility vector"
)


def stand_in_folder() -> Path:
    """Where the stand-ins are kept. It is searched last. One that is damaged is removed."""
    folder = cache_folder("stand-ins")
    for path in folder.rglob("*"):
        text = _stand_in(path.relative_to(folder).as_posix())
        with suppress(OSError):
            if text is not None and path.read_bytes() != text.encode():
                path.unlink()
    return folder


def cccl_folder() -> Path:
    """A link to the headers of CUB, Thrust and libcu++. It appears once they are all there."""
    return cache_folder("tools") / f"cccl-{toolchain.CCCL_VERSION}-headers"


def _install_cccl() -> None:
    try:
        headers = toolchain.cccl(lambda step: print(f"warploom: {step}", file=sys.stderr))
    except SimulatorError as error:
        raise CompileError(f"the source includes CUB, Thrust or libcu++: {error}") from None
    draft = cccl_folder().with_name(f".cccl-{os.getpid()}-{id(headers)}")
    draft.symlink_to(headers)
    draft.replace(cccl_folder())


def supply_header(log: str) -> bool:
    """Supply the header that clang's ``log`` misses, if it is one of those."""
    missed = re.search(r"fatal error: '((?:\w+/)*[\w+]+(?:\.\w+)?)' file not found", log)
    if missed and re.fullmatch(_CCCL, missed[1]):
        _install_cccl()
        return True
    text = _stand_in(missed[1]) if missed else None
    if not missed or text is None:
        return False
    sealed.keep_header(stand_in_folder() / missed[1], text.encode())
    return True


def _stand_in(name: str) -> str | None:
    if name == "bits/stdc++.h":
        return "".join(f"#include <{header}>\n" for header in _EVERYDAY.split())
    if re.fullmatch(r"(cooperative_groups/\w+\.h|cuda_(fp16|bf16)\.hpp)", name):
        return f"#include <{re.split('[/.]', name)[0]}.h>\n"
    if re.fullmatch(r"(nvtx3/)?nvToolsExt\w+\.h|nvtx3/nvToolsExt\.h", name):
        return "#include <nvToolsExt.h>\n"
    if re.fullmatch(_PARTS_OF_THE_RUNTIME, name):
        return "#include <cuda_runtime.h>\n"
    return "" if any(re.fullmatch(headers, name) for headers, _ in _MISSING.values()) else None


def explain(message: str, source_line: str) -> str:
    """Clang's ``message`` about ``source_line``, or else the missing feature that is its cause."""
    if re.search(
        r"kernel launch from|reference to __global__ function .* in __(global|dev)", message
    ):
        return "dynamic parallelism, a launch from a kernel, is not supported"
    if unavailable := re.search(r"is unavailable: (.*)", message):
        return unavailable[1]
    if re.search(
        r"undeclared|unknown type|no (template|member|type) named|namespace name", message
    ):
        # The name that clang quotes comes first: the line may also use what is supported.
        quoted = " ".join(re.findall(r"'(\w+)'", message)[:1])
        for text in (quoted, source_line.partition("//")[0] * (not quoted or quoted in _SCOPES)):
            for feature, (_, names) in _MISSING.items():
                if used := re.search(rf"\b(?:{names})[\w:]*", text):
                    return f"{feature} is not supported: {used[0]}"
    return message

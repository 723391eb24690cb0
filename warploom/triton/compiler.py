"""Triton's half of the compilation: from Python to Triton IR, which holds for any of our GPUs."""

from dataclasses import dataclass, fields
from functools import cache, wraps
from inspect import signature
from types import ModuleType
from typing import Any

from triton._C.libtriton import ir, passes
from triton.backends.compiler import BaseBackend, GPUTarget

from warploom.arch.config import WARP_SIZE
from warploom.arch.errors import LaunchError

TARGET = GPUTarget("warploom", 1, WARP_SIZE)


@dataclass(frozen=True)
class Options:
    """What a launch may name besides the kernel's parameters, and what Triton's front end asks."""

    num_warps: int = 4
    enable_fp_fusion: bool = True
    debug: bool = False
    maxnreg: int | None = None
    # Hints for other GPUs, which have no effect.
    num_stages: int = 2
    num_ctas: int = 1
    waves_per_eu: int = 0
    matrix_instr_nonkdim: int = 0
    kpack: int = 1
    launch_pdl: bool = False
    launch_cooperative_grid: bool = False
    extern_libs: Any = None
    ir_override: None = None
    instrumentation_mode: str = ""
    fpsan_homomorphic_casts: bool = False
    # Facts.
    warp_size: int = WARP_SIZE
    backend_name: str = TARGET.backend
    arch: str = TARGET.backend
    sanitize_overflow: bool = False
    supported_fp8_dtypes: tuple[str, ...] = ()
    deprecated_fp8_dot_operand_dtypes: tuple[str, ...] = ()
    default_dot_input_precision: str = "ieee"
    # Listing "tf32" would make it the default: see take_tf32_on_request.
    allowed_dot_input_precisions: tuple[str, ...] = ("ieee", "tf32x3", "bf16x3", "bf16x6")
    max_num_imprecise_acc_default: int = 0

    def __post_init__(self) -> None:
        warps = self.num_warps
        if not isinstance(warps, int) or warps < 1 or warps.bit_count() != 1:
            raise LaunchError(f"num_warps must be a power of two, got {warps!r}")

    def hash(self) -> str:
        """For Triton's cache."""
        return repr(self)


class Backend(BaseBackend):
    """Its last stage is the IR in MLIR's generic form."""

    binary_ext = "generic"

    @staticmethod
    def supports_target(target: GPUTarget) -> bool:
        """Only ours."""
        return target.backend == TARGET.backend

    def hash(self) -> str:
        """For Triton's cache."""
        return repr(TARGET)

    def parse_options(self, options: dict[str, Any]) -> Options:
        """Those among a launch's keywords."""
        names = {field.name for field in fields(Options)}
        return Options(**{k: v for k, v in options.items() if k in names and v is not None})

    def add_stages(self, stages: dict[str, Any], options: object, language: object = None) -> None:
        """Both are kept in ``asm``."""
        stages |= {"ttir": _optimise, self.binary_ext: _finish}

    def load_dialects(self, context: object) -> None:
        """It has none of its own."""

    def get_module_map(self) -> dict[str, ModuleType]:
        """Our math library has CUDA's names."""
        from triton.language.extra.cuda import libdevice

        return {"triton.language.extra.libdevice": libdevice}

    def get_codegen_implementation(self, options: Options) -> dict[str, Any]:
        """A product may be of any size."""
        return {"min_dot_size": lambda *_: (1, 1, 1)}

    def pack_metadata(self, metadata: object) -> None:
        """The launcher has it all."""


@cache
def take_short_addresses() -> None:
    """Let any integer be cast to a pointer.

    Triton demands 64 bits, and gives them to a card's addresses because those are large. Ours would
    arrive with 32.
    """
    import triton.language as tl
    from triton.language.semantic import TritonSemantic

    cast = TritonSemantic.cast

    def widening(self: Any, value: Any, to: Any, *rest: Any, **more: Any) -> Any:  # noqa: ANN401
        if to.scalar.is_ptr() and value.type.scalar.is_int():
            value = cast(self, value, tl.int64)
        return cast(self, value, to, *rest, **more)

    TritonSemantic.cast = widening  # pyright: ignore[reportAttributeAccessIssue]


@cache
def take_tf32_on_request() -> None:
    """Let ``tl.dot`` ask for TF32, by ``input_precision`` or ``allow_tf32``.

    A back end can only tell Triton that TF32 is the default, or that it is an error.
    """
    import triton.language as tl
    from triton import knobs
    from triton.language.semantic import TritonSemantic

    dot, named = tl.dot, TritonSemantic._str_to_dot_input_precision

    def precision(self: Any, name: str) -> Any:  # noqa: ANN401
        return ir.INPUT_PRECISION.TF32 if name.lower() == "tf32" else named(self, name)

    @wraps(dot)
    def asking(*args: Any, **keywords: Any) -> Any:  # noqa: ANN401
        given = signature(dot).bind(*args, **keywords).arguments
        if given.get("allow_tf32") and given.get("input_precision") is None:
            given |= {"allow_tf32": None, "input_precision": knobs.language.fp32_default or "tf32"}
        return dot(**given)

    tl.dot = asking
    TritonSemantic._str_to_dot_input_precision = precision  # pyright: ignore[reportAttributeAccessIssue]


def _optimise(module: Any, metadata: dict[str, Any]) -> Any:  # noqa: ANN401
    manager = ir.pass_manager(module.context)
    for add in [
        passes.common.add_inliner,
        passes.ttir.add_rewrite_tensor_descriptor_to_pointer,
        passes.common.add_canonicalizer,
        passes.ttir.add_combine,
        passes.ttir.add_reorder_broadcast,
        passes.common.add_cse,
        passes.common.add_symbol_dce,
    ]:
        add(manager)
    manager.run(module, "make_ttir")
    metadata |= {"name": module.get_entry_func_name()}
    return module


def _generic(module: Any) -> str:  # noqa: ANN401
    """Python cannot ask for that form, but MLIR uses it for a module that fails its checks."""
    builder = ir.builder(module.context)
    nothing = builder.get_function_ty([], [])
    unfinished = builder.get_or_insert_function(module, "no.body", nothing, "private", False)
    module.push_back(unfinished)
    unfinished.add_entry_block()
    return module.str()


def _finish(module: Any, metadata: dict[str, Any]) -> bytes:  # noqa: ANN401
    """Host code sizes its grids by ``shared``, so that is worked out for the current device."""
    from warploom.runtime.device import current_config
    from warploom.triton.lowering import lower

    text, warps, fuse = _generic(module), metadata["num_warps"], metadata["enable_fp_fusion"]
    metadata["shared"] = lower(text, current_config(), warps, fuse=fuse, debug=False).shared_bytes
    return text.encode()

"""What Triton asks of a GPU's driver. It sees one device: a launch finds out which is meant."""

import os
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

import triton
from triton import knobs
from triton.backends.driver import DriverBase

from warploom.arch.config import CLOCK_HZ, WARP_SIZE
from warploom.arch.errors import Error
from warploom.triton.compiler import TARGET, take_short_addresses, take_tf32_on_request

_VERSION = "3.9"  # Triton's IR is no public interface, so another would be read wrongly.
_REGISTERS = 64  # Of each thread, which has them all whatever it uses.


class _Utilities:
    def get_device_properties(self, _device: object = None) -> dict[str, int]:
        from warploom.runtime.device import current_config

        config = current_config()
        return {
            "max_shared_mem": config.shared_bytes,
            "max_num_regs": config.warps * WARP_SIZE * _REGISTERS,
            "max_threads_per_sm": config.warps * WARP_SIZE,
            "multiprocessor_count": config.cores,
            "warpSize": WARP_SIZE,
            "sm_clock_rate": CLOCK_HZ // 1000,
        }

    def load_binary(self, name: str, *_: object) -> tuple[str, str, int, int, int]:
        """The launcher loads it, on each device that it runs on."""
        return name, name, _REGISTERS, 0, 1 << 30

    def unload_module(self, _module: str) -> None:
        """Each device frees its own when it closes."""


class Driver(DriverBase):
    """Triton chooses it where there is no other GPU, or if ``TRITON_DEFAULT_BACKEND`` says so."""

    utils = _Utilities()

    def __init__(self) -> None:
        if not triton.__version__.startswith(f"{_VERSION}."):
            raise Error(f"warploom needs Triton {_VERSION}: pip install 'triton=={_VERSION}.*'")
        # Triton's cache does not tell files apart, and would give a copy the lines of the original.
        knobs.compilation.always_compile = True
        take_short_addresses()
        take_tf32_on_request()

    @classmethod
    def is_active(cls) -> bool:  # pyright: ignore[reportIncompatibleMethodOverride]
        """Triton refuses to choose between two."""
        from triton.backends import backends

        others = [each.driver for name, each in backends.items() if name != TARGET.backend]
        chosen = os.environ.get("TRITON_DEFAULT_BACKEND") == TARGET.backend
        return chosen or not any(other.is_active() for other in others)

    def get_current_target(self) -> Any:  # noqa: ANN401
        """The same for all configs."""
        return TARGET

    def get_current_device(self) -> int:
        """The key of Triton's caches."""
        return 0

    def get_current_stream(self, _device: object = None) -> int:
        """There is one."""
        return 0

    def get_active_torch_device(self) -> Any:  # noqa: ANN401
        """PyTorch's tensors stay on the host, and each launch borrows them."""
        return import_module("torch").device("cpu")

    def get_device_interface(self) -> Any:  # noqa: ANN401
        """Only Triton's timers ask for it, once for each benchmark."""
        from warploom.triton.timers import Timers

        return Timers()

    def get_empty_cache_for_benchmark(self) -> None:
        """A card's caches are emptied by filling a large array. Ours need none."""

    def clear_cache(self, _array: None) -> None:
        """Before each timed run."""
        from warploom.triton.timers import clear_caches

        clear_caches()

    def map_python_to_cpp_type(self, ty: str) -> str:
        """Only Triton's ahead-of-time compiler asks for it."""
        raise Error("warploom compiles a Triton kernel when it is launched, and not ahead of time")

    def launcher_cls(self, source: object, metadata: object) -> Callable[..., None]:
        """What launches a compiled kernel."""
        from triton.compiler.compiler import max_shared_mem

        from warploom.triton.launcher import Launcher

        max_shared_mem.cache_clear()  # Triton is about to check against it, and devices differ.
        return Launcher(source, metadata)

    def get_benchmarker(self) -> Any:  # noqa: ANN401
        """``triton.autotune`` runs each config once, and compares cycles."""
        from warploom.triton.launcher import cycles_of

        def bench(
            call: Callable[[], object], *, quantiles: Sequence[float], **_: object
        ) -> list[int]:
            return [cycles_of(call)] * len(quantiles)

        return bench

"""What holds during each call of a compiled module: PyTorch traces all it can, and hides nothing.

Code that PyTorch cannot trace never reaches a back end. It runs on the CPU, and we warn of that.
"""

import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch._dynamo.repro.after_dynamo import WrapBackendDebug
from torch._dynamo.utils import counters
from torch.backends import mha

#: How many graphs have run on a device.
runs = Counter[str]()

_SETTINGS = {"allow_rnn": True, "capture_dynamic_output_shape_ops": True}


def _untraced() -> Counter[str]:
    """Dynamo's reasons so far."""
    return counters["graph_break"] + counters["unimplemented"]


@contextmanager
def _watching() -> Iterator[None]:
    earlier, graphs, handled = _untraced(), runs["graphs"], sys.exception()
    with ExitStack() as stack:
        stack.enter_context(torch._dynamo.config.patch(_SETTINGS))
        # The CPU's own kernels for whole layers would stand in the graph in their place.
        stack.callback(mha.set_fastpath_enabled, mha.get_fastpath_enabled())
        mha.set_fastpath_enabled(False)
        stack.callback(torch._C._set_mkldnn_enabled, torch._C._get_mkldnn_enabled())
        torch._C._set_mkldnn_enabled(False)
        yield
    if sys.exception() is not handled:  # The call has failed.
        return
    reasons = "".join(f" {reason.splitlines()[0].rstrip('.')}." for reason in _untraced() - earlier)
    if reasons or runs["graphs"] == graphs:
        share = "all" if runs["graphs"] == graphs else "a part"
        advice = "With fullgraph=True that is an error."
        warnings.warn(
            f"PyTorch ran {share} of this call on the CPU.{reasons} {advice}", stacklevel=4
        )


def watch_calls_of(backend: Callable[..., Any]) -> None:
    """Dynamo enters a back end's ``backend_ctx_ctor`` around each call.

    It looks for that on a wrapper, to which ``torch.compile`` does not pass it on. So the wrapper
    is taught to find it, for this back end alone.
    """

    def missing(wrapper: WrapBackendDebug, name: str) -> Any:  # noqa: ANN401
        inner = vars(wrapper).get("_torchdynamo_orig_backend")
        if name == "backend_ctx_ctor" and getattr(inner, "compiler_fn", inner) is backend:
            return _watching
        raise AttributeError(name)

    setattr(WrapBackendDebug, "__getattr__", missing)  # noqa: B010

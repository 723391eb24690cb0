"""cuBLAS: its handles, and its routines as launches of ``ops.blas``.

Its matrices are column-major. Read by rows, each is its own transpose, and C = A B is Ct = Bt At.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import numpy as np
from ml_dtypes import bfloat16

from warploom.arch.errors import LaunchError, OutOfMemory
from warploom.cudart import api_copies
from warploom.cudart.codes import Refusal, number, require, signed
from warploom.cudart.context import Context, handles
from warploom.cudart.streams import Work
from warploom.ops import blas
from warploom.runtime import Device
from warploom.runtime.launch import Launch

_TYPES = {"32F": np.float32, "64F": np.float64, "16F": np.float16, "16BF": bfloat16}
_TYPES |= {"8I": np.int8, "32I": np.int32}
#: By the type of the computation: the types of A and B, and of C, that it takes.
_PRODUCTS = {
    "16F": [("16F", "16F")],
    "32F": [*((x, y) for x in ("16F", "16BF") for y in (x, "32F")), ("32F", "32F"), ("8I", "32F")],
    "64F": [("64F", "64F")],
    "32I": [("8I", "32I")],
}
_FAST = {"FAST_TF32": "tf32", "FAST_16F": "float16", "FAST_16BF": "bfloat16"}


@dataclass
class Handle:
    """A cublasHandle_t. With ``scalars_on_device``, alpha, beta and a result are device memory."""

    stream: int = 0
    math: int = 0
    scalars_on_device: bool = False


def _handle(cuda: Context, handle: int) -> Handle:
    return cuda.find(handle, Handle, "a cuBLAS handle")


@handles("cublasCreate", "cublasLtCreate")
def _create(cuda: Context, result: int) -> None:
    cuda.put(result, "Q", cuda.new_handle(Handle()))


@handles("cublasDestroy", "cublasLtDestroy")
def _destroy(cuda: Context, handle: int) -> None:
    _handle(cuda, handle)
    del cuda.handles[handle]


@handles("cublasSetWorkspace")
def _set_workspace(cuda: Context, handle: int) -> None:
    """A routine takes what it needs from the device's memory."""
    _handle(cuda, handle)


@handles("cublasSetStream")
def _set_stream(cuda: Context, handle: int, stream: int) -> None:
    cuda.stream(stream)
    _handle(cuda, handle).stream = stream


@handles("cublasGetStream")
def _get_stream(cuda: Context, handle: int, result: int) -> None:
    cuda.put(result, "Q", _handle(cuda, handle).stream)


@handles("cublasSetMathMode")
def _set_math(cuda: Context, handle: int, mode: int) -> None:
    """Sums are always of full precision, so the flag that asks for that changes nothing."""
    flag = number("CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION")
    require(mode & ~flag <= number("CUBLAS_TF32_TENSOR_OP_MATH"))
    _handle(cuda, handle).math = mode


@handles("cublasGetMathMode")
def _get_math(cuda: Context, handle: int, result: int) -> None:
    cuda.put(result, "i", _handle(cuda, handle).math)


@handles("cublasSetPointerMode")
def _set_pointer_mode(cuda: Context, handle: int, mode: int) -> None:
    require(mode <= number("CUBLAS_POINTER_MODE_DEVICE"))
    _handle(cuda, handle).scalars_on_device = bool(mode)


@handles("cublasGetPointerMode")
def _get_pointer_mode(cuda: Context, handle: int, result: int) -> None:
    cuda.put(result, "i", _handle(cuda, handle).scalars_on_device)


def _type_name(code: int) -> str:
    if names := [name for name in _TYPES if number(f"CUDA_R_{name}") == code]:
        return names[0]
    raise Refusal("NotSupported", f"the data type {code} is not supported")


def _dtype(code: int) -> np.dtype:
    return np.dtype(_TYPES[_type_name(code)])


def _address(cuda: Context, role: str, pointer: int) -> int:
    return api_copies.checked(cuda, role, pointer, 1, on_device=True)


def _factor(cuda: Context, state: Handle, pointer: int, dtype: np.dtype) -> blas.Factor:
    if state.scalars_on_device:
        return blas.Factor(dtype, address=_address(cuda, "factor", pointer))
    (raw,) = cuda.get(pointer, f"{dtype.itemsize}s")
    return blas.Factor(dtype, np.frombuffer(raw, dtype)[0].item())


def _vector(
    cuda: Context, role: str, pointer: int, dtype: np.dtype, n: int, step: int
) -> blas.Vector:
    """With a negative step, the first element is the last in memory."""
    step = signed(step)
    reach = (n - 1) * abs(step) * dtype.itemsize
    start = api_copies.checked(cuda, role, pointer, reach + dtype.itemsize, on_device=True)
    return blas.Vector(start + reach * (step < 0), dtype, n, step)


def _matrices(
    cuda: Context, role: str, shape: tuple[int, int, int], op: int, *described: int
) -> blas.Matrices:
    """The transpose of op(X), for an op(X) of this ``shape``: batch, rows and columns."""
    (batch, rows, columns), (pointer, code, lead, stride) = shape, described
    lead, stride, dtype = signed(lead), signed(stride) * (batch > 1), _dtype(code)
    require(op <= number("CUBLAS_OP_C"), why=f"{op} is no operation")
    least = max(1, columns if op else rows)
    require(lead >= least, why=f"the leading dimension of {role} is {lead}, and less than {least}")
    require(stride >= 0, "NotSupported", f"the stride of {role} is negative")
    shape, strides = (batch, columns, rows), (stride, 1, lead) if op else (stride, lead, 1)
    if 0 not in shape:
        reach = 1 + sum((size - 1) * step for size, step in zip(shape, strides, strict=True))
        pointer = api_copies.checked(cuda, f"matrix {role}", pointer, reach * dtype.itemsize, True)
    return blas.Matrices(pointer, dtype, shape, strides)


def _queue(
    cuda: Context, state: Handle, routine: Callable[..., list[Launch]], *args: object
) -> None:
    stream = cuda.stream(state.stream)
    try:
        launches = routine(cast(Device, cuda.device), *args)
    except OutOfMemory as error:
        raise Refusal("MemoryAllocation", str(error)) from None
    except LaunchError as error:
        raise Refusal("LaunchFailure", str(error)) from None
    for launch in launches:
        cuda.queue(Work(stream, launch, kind="Kernel", known_to_end=True))


@handles("cublasSscal", "cublasDscal")
def _scale(cuda: Context, handle: int, code: int, n: int, alpha: int, x: int, step: int) -> None:
    state, dtype = _handle(cuda, handle), _dtype(code)
    if signed(n) > 0 and signed(step) > 0:
        vector = _vector(cuda, "vector x", x, dtype, n, step)
        _queue(cuda, state, blas.axpy, _factor(cuda, state, alpha, dtype), vector, vector, False)


def _pair(cuda: Context, dtype: np.dtype, n: int, words: tuple[int, ...]) -> list[blas.Vector]:
    x, x_step, y, y_step = words
    return [
        _vector(cuda, "vector x", x, dtype, n, x_step),
        _vector(cuda, "vector y", y, dtype, n, y_step),
    ]


@handles("cublasScopy", "cublasDcopy")
def _copy(cuda: Context, handle: int, code: int, n: int, *vectors: int) -> None:
    state, dtype = _handle(cuda, handle), _dtype(code)
    if signed(n) > 0:
        _queue(
            cuda, state, blas.axpy, blas.Factor(dtype, 1), *_pair(cuda, dtype, n, vectors), False
        )


@handles("cublasSaxpy", "cublasDaxpy")
def _axpy(cuda: Context, handle: int, code: int, n: int, alpha: int, *vectors: int) -> None:
    state, dtype = _handle(cuda, handle), _dtype(code)
    if signed(n) > 0:
        factor = _factor(cuda, state, alpha, dtype)
        _queue(cuda, state, blas.axpy, factor, *_pair(cuda, dtype, n, vectors), True)


@handles("cublasSdot", "cublasDdot")
def _dot(cuda: Context, handle: int, code: int, n: int, *rest: int) -> None:
    state, dtype, result = _handle(cuda, handle), _dtype(code), rest[-1]
    empty = blas.Vector(0, dtype, 0, 0)
    vectors = _pair(cuda, dtype, n, rest[:-1]) if signed(n) > 0 else [empty, empty]
    if state.scalars_on_device:
        _queue(cuda, state, blas.dot, *vectors, _address(cuda, "result", result))
        return
    if capture := cuda.capture_of(cuda.stream(state.stream)):
        raise capture.spoil("StreamCaptureUnsupported", "a result on the host cannot be captured")
    total = cuda.space.reserve("Device", dtype.itemsize)
    _queue(cuda, state, blas.dot, *vectors, total.address)
    cuda.synchronise()
    cuda.put(result, dtype.char, *cuda.get(total.address, dtype.char))


@handles("cublasSgemv", "cublasDgemv")
def _gemv(cuda: Context, handle: int, code: int, op: int, m: int, n: int, *rest: int) -> None:
    state, dtype = _handle(cuda, handle), _dtype(code)
    alpha, a, lead, x, x_step, beta, y, y_step = rest
    require(min(signed(m), signed(n)) >= 0 and x_step and y_step, why="a size or a step is invalid")
    rows, columns = (n, m) if op else (m, n)
    matrix = _matrices(cuda, "A", (1, rows, columns), op, a, code, lead, 0)
    if m and n:
        given = _vector(cuda, "vector x", x, dtype, columns, x_step)
        result = _vector(cuda, "vector y", y, dtype, rows, y_step)
        factors = (_factor(cuda, state, pointer, dtype) for pointer in (alpha, beta))
        _queue(cuda, state, blas.gemv, given, matrix, result, *factors)


def _computation(state: Handle, code: int) -> tuple[str, str | None]:
    """The type of the factors, and the ``rounding`` of `blas.gemm`."""
    variants = [*((x, "") for x in _PRODUCTS), *((x, "_PEDANTIC") for x in _PRODUCTS)]
    variants += [("32F", f"_{fast}") for fast in _FAST]
    named = {number(f"CUBLAS_COMPUTE_{x}{variant}"): (x, variant[1:]) for x, variant in variants}
    name, variant = named.get(code) or (_type_name(code), "")  # Before CUDA 11, it was a data type.
    mode = state.math & 3
    if variant == "PEDANTIC" or mode == number("CUBLAS_PEDANTIC_MATH"):
        return name, blas.ON_LANES
    by_mode = {
        number("CUBLAS_TF32_TENSOR_OP_MATH"): "tf32",
        number("CUBLAS_TENSOR_OP_MATH"): "float16",
    }
    return name, _FAST.get(variant) or by_mode.get(mode)


@handles(*(f"cublas{x}gemm{batched}" for x in "SDH" for batched in ("", "StridedBatched")))
@handles("cublasGemmEx", "cublasGemmStridedBatchedEx", "cublasSgemmEx")
def _gemm(cuda: Context, handle: int, op_a: int, op_b: int, *words: int) -> None:
    state, (m, n, k, alpha, beta, batch, compute) = _handle(cuda, handle), words[:7]
    require(min(map(signed, (m, n, k, batch))) >= 0, why="a size is negative")
    types, (scale, rounding) = (
        [_type_name(code) for code in words[8::4]],
        _computation(state, compute),
    )
    is_known = types[0] == types[1] and (types[0], types[2]) in _PRODUCTS.get(scale, [])
    why = f"no product takes {types[0]} and {types[1]} into {types[2]}, computing in {scale}"
    require(is_known, "NotSupported", why)
    a = _matrices(cuda, "A", (batch, m, k), op_a, *words[7:11])
    b = _matrices(cuda, "B", (batch, k, n), op_b, *words[11:15])
    c = _matrices(cuda, "C", (batch, m, n), 0, *words[15:19])
    if m and n and batch:
        factors = (_factor(cuda, state, at, np.dtype(_TYPES[scale])) for at in (alpha, beta))
        _queue(cuda, state, blas.gemm, b, a, c, *factors, rounding)

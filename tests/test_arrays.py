"""Device arrays against NumPy. Shapes and strides vary freely, since they compile nothing new."""

import gc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst
from ml_dtypes import bfloat16
from numpy.testing import assert_allclose, assert_array_equal

import warploom as wl
from warploom.graph import Graph, Program
from warploom.ops.arrays.elementwise import ufunc_term
from warploom.ops.general import terms

examples = settings(max_examples=30, deadline=None, derandomize=True, database=None)
SHAPES = npst.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=5)
FILLED = npst.array_shapes(max_dims=4, max_side=5)


@pytest.fixture(scope="module")
def device():
    with wl.Device("emu") as device:
        yield device


def same(array, expected):
    assert_array_equal(array.get(), np.asarray(expected), strict=True)


def strided(draw, device, shape, dtype=np.float32):
    """The same small whole numbers on both sides, as a view in any order and direction."""
    order = draw(st.permutations(range(len(shape))))
    steps = [draw(st.sampled_from([1, 1, 2, -1, -3])) for _ in shape]
    room = [shape[axis] * abs(steps[axis]) for axis in order]
    host = np.random.default_rng(draw(st.integers(0, 9))).integers(-9, 9, room).astype(dtype)
    index = (*(slice(None, None, step) for step in steps), ...)
    back = np.argsort(order).tolist()
    host = np.asarray(host)
    return host.transpose(back)[index], device.asarray(host).transpose(back)[index]


@examples
@given(st.data(), SHAPES)
def test_views_and_reshapes(device, data, shape):
    host, x = strided(data.draw, device, shape)
    index = data.draw(npst.basic_indices(shape, allow_newaxis=True))
    same(x[index], host[index])
    assert x[index].base is x.base
    same(x.T.reshape(-1), host.T.reshape(-1))
    same(np.flip(x).reshape(1, *shape[::-1]), np.flip(host).reshape(1, *shape[::-1]))
    assert x.is_contiguous() == host.flags.c_contiguous


@examples
@given(st.data(), npst.mutually_broadcastable_shapes(num_shapes=2, max_dims=4, min_side=0))
def test_arithmetic_broadcasts(device, data, shapes):
    (a, x), (b, y) = (strided(data.draw, device, shape) for shape in shapes.input_shapes)
    same(x - y, a - b)


@examples
@given(st.data(), FILLED)
def test_assignment_also_from_what_it_overwrites(device, data, shape):
    host, x = strided(data.draw, device, shape)
    index = data.draw(npst.basic_indices(shape))
    for each in (host, x):
        each[...] = each[::-1]
        each[1:] -= each[:-1]
        each[index] = 2.5
    same(x.base, host.base)


@examples
@given(st.data(), FILLED, st.booleans())
def test_reductions_along_any_axes(device, data, shape, keepdims):
    host, x = strided(data.draw, device, shape)
    axes = data.draw(st.none() | npst.valid_tuple_axes(len(shape)))
    same(x.sum(axes, keepdims=keepdims), host.sum(axes, keepdims=keepdims))
    axis = data.draw(st.none() | st.integers(-len(shape), len(shape) - 1))
    same(np.argmax(x, axis, keepdims=keepdims), np.argmax(host, axis, keepdims=keepdims))


@examples
@given(st.data(), FILLED)
def test_an_array_of_indices_among_slices_and_integers(device, data, shape):
    host, x = strided(data.draw, device, shape)
    index = [data.draw(st.slices(n) | st.integers(-n, n - 1)) for n in shape]
    axis = data.draw(st.integers(0, len(shape) - 1))
    picks = data.draw(st.lists(st.integers(-shape[axis], -1), unique=True))
    index[axis] = np.array(picks, np.int64)[:, None]
    index.insert(data.draw(st.integers(0, len(shape))), data.draw(st.sampled_from([None, ...])))
    index = tuple(index)
    same(x[index], host[index])
    x[index] = host[index] = host[index] * 2 + 1
    same(x.base, host.base)


def test_masks_and_several_indices(device, rng):
    host = rng.integers(-9, 9, (3, 5, 7)).astype(np.float32)
    x, mask = device.asarray(host), host[:, :, 0] > 0
    same(x[device.asarray(mask)], host[mask])
    same(x[[[0], [2]], :, [1, -1, 3]], host[[[0], [2]], :, [1, -1, 3]])
    x[x > 3] = host[host > 3] = -1
    for each in (x, host):
        np.add.at(each, [2, 0, 2], 1)
    same(x, host)


@pytest.mark.parametrize("backend", ["emu", "lockstep-tiny"])
def test_more_elements_than_a_block_has_threads(device_named, backend, rng):
    host = rng.integers(-9, 9, (3, 301)).astype(np.float32)
    with device_named(backend) as gpu:
        x = gpu.asarray(host)
        same(x[:, ::-1] - x[0], host[:, ::-1] - host[0])
        for axis in (None, 0, 1):
            same(x.sum(axis), host.sum(axis))
        same(x.T.argmax(0), host.T.argmax(0))


FLOAT_FUNCTIONS = [
    *(np.add, np.multiply, np.divide, np.floor_divide, np.remainder, np.maximum, np.minimum),
    *(np.less, np.not_equal, np.logical_xor, np.sign, np.sqrt, np.rint, np.isinf, np.isfinite),
]
INTEGER_FUNCTIONS = [
    *(np.add, np.multiply, np.floor_divide, np.remainder, np.fmod, np.left_shift, np.right_shift),
    *(np.absolute, np.invert, np.negative, lambda a, b: a ** (b & 7), lambda a, b: a < 300),
    *(lambda a, b: a.astype(np.uint64) > b, lambda a, b: np.where(a > b, a, 0.5)),
    lambda a, b: np.clip(a.astype(np.float16) * 0.1, -1, 2),
]


@pytest.mark.parametrize(
    ("functions", "values"),
    [
        (FLOAT_FUNCTIONS, np.float32([0, -0.0, 1, -2.5, 0.1, 7, 1e30, np.inf, -np.inf, np.nan])),
        (INTEGER_FUNCTIONS, np.int8([0, 1, -1, 2, -7, 8, 100, 127, -128])),
    ],
)
def test_a_fused_function_is_one_launch_with_numpys_values_and_types(device, functions, values):
    def everything(a, b):
        a, b = np.where(b == b, a, a), np.where(a == a, b, b)  # So all results have one shape.
        return tuple(f(*(a, b)[: getattr(f, "nin", 2)]) for f in functions)

    x, launches = device.asarray(values), []
    with pytest.MonkeyPatch.context() as patch:
        run = device._run
        patch.setattr(device, "_run", lambda some, **how: launches.extend(some) or run(some, **how))
        results = wl.ops.fuse(everything)(x[:, None], x)
    assert len(launches) == 1
    with np.errstate(all="ignore"):
        for result, expected in zip(results, everything(values[:, None], values), strict=True):
            same(result, expected)


@given(st.sampled_from([d for d in terms.DTYPES if d != bfloat16]), st.data())
@examples
def test_types_are_promoted_as_in_numpy(dtype, data):
    other = data.draw(st.sampled_from([2, 2.5, True, np.int8(1), np.uint64(1), np.float32(1)]))
    for ufunc in (np.add, np.divide, np.less, np.hypot, np.power):
        term = ufunc_term(ufunc, [terms.scalar(1, dtype), other])
        assert term.dtype == ufunc(np.ones(1, dtype), other).dtype


def test_bfloat16_stays_itself_beside_a_number(device):
    host = np.array([1.5, -3, 257], bfloat16)
    assert (device.asarray(host) * 3.0).tolist() == (host * bfloat16(3)).tolist()


def test_statistics_and_nan(device, rng):
    host = rng.normal(100, 1, (4, 70)).astype(np.float32)
    x = device.asarray(host)
    assert_allclose(x.std(1, ddof=1).get(), host.std(1, ddof=1), 1e-4)
    assert float(x.mean()) == pytest.approx(host.mean())
    x[1, 40] = host[1, 40] = np.nan
    same(x.max(1), host.max(1))
    same(x.argmax(1), host.argmax(1))
    same(x[:, :0].sum(1), np.zeros(4, np.float32))


@pytest.mark.parametrize(
    ("left", "right"), [((5,), (5,)), ((2, 1, 3, 5), (4, 5, 2)), ((3, 5), (5,)), ((2, 0), (0, 3))]
)
def test_float32_products_are_not_rounded(device, rng, left, right):
    a, b = (rng.integers(-n, n, s).astype(np.float32) for n, s in [(5000, left), (9, right)])
    x, y = device.asarray(a), device.asarray(b)
    same(x @ y, a @ b)
    same(x.dot(y), a.dot(b))


def test_float16_products_run_on_the_tensor_core(device, rng):
    host = rng.integers(-4, 4, (9, 20)).astype(np.float16)
    x = device.asarray(host)
    with device.measure() as run:
        same(x @ x.T, host @ host.T)
    assert run.counters["tensor_commands"] > 0


def test_constructors(device):
    same(device.arange(7, -3, -2), np.arange(7, -3, -2))
    same(device.linspace(0, 1, 7), np.linspace(0, 1, 7))
    same(device.eye(3, 4, 1, np.float32), np.eye(3, 4, 1, np.float32))
    x = device.full((2, 3), np.float32(4))
    same(np.stack([x, np.ones_like(x)], 1), np.broadcast_to(np.float32([[4], [1]]), (2, 2, 3)))


def test_an_array_among_pythons_values(device):
    x = device.asarray(np.float32([0, 1.5]))
    assert (bool(x[0]), bool(x[1]), int(x[1]), f"{x[1]:.2f}") == (False, True, 1, "1.50")
    assert [float(each) for each in x] == [0, 1.5]
    assert {x: 1, x[:]: 2}[x] == 1
    assert x not in [None, "text"]
    with device.measure() as run:
        assert repr(x[::-1]) == "array([1.5, 0. ], dtype=float32)"
    assert run.cycles == 0


def test_a_view_keeps_its_memory(device):
    view = device.asarray(np.float32([1, 2, 3]))[1:]
    gc.collect()
    device.zeros(3, np.float32)
    assert view.tolist() == [2, 3]


def test_a_graph_knows_that_views_share_memory(device):
    x, graph = device.asarray(np.float32([1, 2, 3, 4])), Graph(device)
    graph.input(x[::2])[:] = graph.input(x[1::2])
    Program(graph.input(x)).run()
    assert x.tolist() == [2, 2, 4, 4]


@pytest.mark.parametrize(
    ("misuse", "error", "message"),
    [
        (lambda x: x[2], IndexError, "out of bounds"),
        (lambda x: x[[0, 2]], IndexError, "out of bounds"),
        (lambda x: x[[0.5]], IndexError, "integers or bools"),
        (lambda x: x[[True]], IndexError, "does not match"),
        (lambda x: x - x.T, ValueError, "broadcast"),
        (lambda x: x + np.ones(3), ValueError, "asarray"),
        (lambda x: x.view(np.int32).__iadd__(0.5), ValueError, "cannot go into"),
        (lambda x: np.broadcast_to(x, (2, 2, 3)).fill(0), ValueError, "was broadcast"),
        (lambda x: x.ravel().view(np.complex64) * 2, ValueError, "complex64"),
        (lambda x: x[:0].max(), ValueError, "no max of no elements"),
        (np.sort, ValueError, "no kernel for sort"),
        (bool, ValueError, "any"),
        (wl.ops.fuse(lambda x: x if x > 0 else -x), ValueError, "np.where"),
        (lambda x: wl.ops.sum(x[1]), ValueError, "copy"),
        (lambda x: wl.ops.matmul(x, x[:], out=x[:1]), ValueError, "out cannot be"),
        (lambda x: x - wl.Device("emu").zeros(3, "f4"), ValueError, "same device"),
    ],
)
def test_misuse_is_named(device, misuse, error, message):
    with pytest.raises(error, match=message) as raised:
        misuse(device.zeros((2, 3), np.float32))
    assert isinstance(raised.value, wl.InputError)


def test_a_kernel_takes_only_contiguous_views(device):
    kernel = device.compile("__global__ void one(float* x) { *x = 1; }").kernel("one")
    x = device.zeros((2, 2), np.float32)
    kernel(1, 1, (x[1],))
    assert x.tolist() == [[0, 0], [1, 0]]
    with pytest.raises(wl.LaunchError, match="not contiguous"):
        kernel(1, 1, (x.T,))

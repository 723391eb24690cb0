"""The tensor graph: its operations, passes, arena, profile and bisection."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import warploom as wl
from warploom.graph import Graph, Program, arena, bisect, fusion
from warploom.graph.models.blocks import attend
from warploom.graph.nodes import Buffer
from warploom.graph.program import PASSES
from warploom.ops.layout import Layout, permuted, reshaped, sliced
from warploom.refmodels import layers, workloads


def inputs(gpu, rng, *shapes):
    """A graph, and for each shape the host's array and the tensor."""
    graph, arrays = Graph(gpu), [rng.standard_normal(shape, np.float32) for shape in shapes]
    return graph, arrays, [graph.input(gpu.asarray(x)) for x in arrays]


def run(*tensors, **options):
    return [array.get() for array in Program(*tensors, **options).run()]


def labels(*tensors, **options):
    return [node.label for node in Program(*tensors, **options)._nodes]


def rounded(x):
    return x.astype("f2").astype("f8")


def block(gpu, rng, tokens=19):
    """A transformer's block, and its answer in float64."""
    shapes = (tokens, 24), (24, 24), (40, 24), (24, 40), (40,), (24,), (24,)
    graph, host, (x, mix, up, down, bias, gain, shift) = inputs(gpu, rng, *shapes)
    with graph.layer("first"):
        y = x.linear(mix) * 0.2
        y = (attend(y, y, y, 3, 8**-0.5, True) + x).normalise() * gain + shift
    with graph.layer("second"):
        y = (y.linear(up) * 0.2 + bias).activate("gelu").linear(down) + y

    x, mix, up, down, bias, gain, shift = host
    heads = (0.2 * x @ mix.T).reshape(tokens, 3, 8).transpose(1, 0, 2)
    z = workloads.attention(heads, heads, heads, True).transpose(1, 0, 2).reshape(tokens, 24) + x
    z = (z - z.mean(1, keepdims=True)) / np.sqrt(z.var(1, keepdims=True) + 1e-5) * gain + shift
    return y, layers.ACTIVATIONS["gelu"](0.2 * z @ up.T + bias) @ down.T + z


def test_a_block_is_right_fused_and_unfused(gpu, rng):
    y, answer = block(gpu, rng)
    for passes in (PASSES, ()):
        np.testing.assert_allclose(run(y, passes=passes)[0], answer, atol=0.05)


def test_each_pass_alone_removes_nodes_and_keeps_the_answer(emu, rng):
    y, answer = block(emu, rng)
    for name in PASSES:
        others = [each for each in PASSES if each != name]
        assert len(labels(y, passes=others)) > len(labels(y)), name
        np.testing.assert_allclose(run(y, passes=[name])[0], answer, atol=0.05)
    assert [label for label in labels(y) if label != "copy"] == [
        "matmul+scale+copy",
        "attention",
        "add",
        "normalise+multiply+add+copy",
        "matmul+scale+add+gelu+copy",
        "matmul+add",
    ]


def test_row_operations(checked, rng):
    _, (a, table), (x, rows) = inputs(checked, rng, (2, 5, 70), (9, 33))
    ids = x._graph.input(checked.asarray([8, 0, 8], np.int32))
    got = run(
        x.softmax(True), x.unit_length(), x.mean(), x.argmax(), rows.take(ids), x[1, ::2, 3:9]
    )
    weights = np.exp(a) * np.tri(5, 70, 65)
    expected = [
        weights / weights.sum(2, keepdims=True),
        a / np.linalg.norm(a, axis=2, keepdims=True),
    ]
    expected += [a.mean(0), a.argmax(2), table[[8, 0, 8]], a[1, ::2, 3:9]]
    for result, answer in zip(got, expected, strict=True):
        assert result.shape == answer.shape
        np.testing.assert_allclose(result, answer, rtol=1e-5, atol=1e-7)


def test_what_is_added_to_a_lookup_goes_into_it(emu, rng):
    _, (table,), (rows,) = inputs(emu, rng, (9, 33))
    ids = rows._graph.input(emu.asarray([[8, 0, 8], [1, 2, 3]], np.int32))
    program = Program(rows.take(ids) + rows[4] + rows[:3])
    assert len(program._nodes) == 1
    answer = table[[[8, 0, 8], [1, 2, 3]]] + table[4] + table[:3]
    np.testing.assert_array_equal(program.run()[0].get(), answer)


def test_broadcasting_over_five_axes(emu, rng):
    _, (a, b), (x, y) = inputs(emu, rng, (2, 1, 4, 1, 150), (3, 5, 1, 1))
    (got,) = run(x.transpose(0, 3, 1, 2, 4) * y)
    np.testing.assert_array_equal(got, a.transpose(0, 3, 1, 2, 4) * b)


def test_a_result_with_a_second_reader_is_not_fused_away(emu, rng):
    _, (a, b, c), (x, w, bias) = inputs(emu, rng, (4, 8), (8, 6), (6,))
    product = x @ w
    shifted = product + bias
    got = run(shifted.activate("relu") + product, shifted, shifted)
    exact = rounded(a) @ rounded(b)
    for result, answer in zip(
        got, [np.maximum(exact + c, 0) + exact, exact + c, exact + c], strict=True
    ):
        np.testing.assert_allclose(result, answer, atol=1e-5)


def test_fusion_does_not_move_a_read_past_a_write(emu, rng):
    graph, (a, b), (x, new) = inputs(emu, rng, (4, 8), (8, 8))
    state = graph.input(array := emu.asarray(np.eye(8, dtype="f2")))
    before, turned = x @ state, state.transpose().astype("float16")
    state[:] = new
    got = run(before.activate("relu"), x @ state, x @ turned)
    for result, answer in zip(
        got, [np.maximum(rounded(a), 0), rounded(a) @ rounded(b), rounded(a)], strict=True
    ):
        np.testing.assert_allclose(result, answer, atol=1e-5)
    np.testing.assert_array_equal(array.get(), b.astype("f2"))


def test_copies_for_a_layout_are_removed(emu, rng):
    graph, (a,), _ = inputs(emu, rng, (3, 7, 5))
    x = graph.input(emu.asarray(a, "f2"))
    y = (x @ x.transpose().astype("float16")).transpose(1, 0, 2).reshape(7, 21)
    assert (len(labels(y, passes=())), len(labels(y))) == (3, 1)
    answer = (rounded(a) @ rounded(a).transpose(0, 2, 1)).transpose(1, 0, 2).reshape(7, 21)
    np.testing.assert_allclose(run(y)[0], answer, atol=1e-5)


@given(st.lists(st.integers(1, 4), min_size=1, max_size=4), st.randoms())
def test_layouts_agree_with_numpy(shape, random):
    array, axes = (
        np.arange(np.prod(shape)).reshape(shape),
        random.sample(range(len(shape)), len(shape)),
    )
    index = tuple(slice(random.randrange(n), None, random.choice([1, 1, 2])) for n in shape)
    view, layout = array[index].transpose(axes), permuted(sliced(Layout(shape), index), axes)
    other = (*random.sample(view.shape, view.ndim)[: -2 or None], -1)
    moved = reshaped(layout, view.reshape(other).shape)
    assert (moved is not None) == np.shares_memory(view.reshape(other), array)
    if moved:
        places = moved.offset + np.tensordot(moved.strides, np.indices(moved.shape), 1)
        np.testing.assert_array_equal(places, view.reshape(other))


@given(st.lists(st.tuples(st.integers(1, 500), st.integers(0, 9), st.integers(1, 5)), max_size=14))
def test_buffers_that_live_at_once_never_share_room(wanted):
    lives = {Buffer(size, np.dtype("u1")): range(at, at + long) for size, at, long in wanted}
    offsets, total = arena.plan(lives)
    for a, b in itertools.combinations(lives, 2):
        apart = offsets[a] + a.size <= offsets[b] or offsets[b] + b.size <= offsets[a]
        assert apart or not set(lives[a]) & set(lives[b])
    assert all(offsets[x] % 64 == 0 and offsets[x] + x.size <= total for x in lives)


def test_a_chain_needs_room_for_two_links(emu, rng):
    _, (a,), (x,) = inputs(emu, rng, (16, 16))
    for _ in range(10):
        x = x * 2
    program = Program(x)
    assert program.arena_bytes == 2 * a.nbytes
    np.testing.assert_array_equal(program.run()[0].get(), a * 1024)


def test_layers_add_up_to_the_run_and_no_node_beats_its_roof(rtl, rng):
    program = Program(block(rtl, rng, 64)[0])
    with rtl.measure() as whole:
        program.run()
    assert list(program.cycles) == ["first", "second"]
    assert sum(program.cycles.values()) == whole.cycles
    with rtl.measure() as whole:
        nodes = program.profile()
    assert sum(node.cycles for node in nodes) == whole.counters["busy_cycles"]
    assert all(0 < node.least_cycles < node.cycles for node in nodes)
    assert nodes[-1].macs == 64 * 24 * 40
    assert nodes[-1].least_bytes == 2 * (64 + 24) * 40 + 2 * 4 * 64 * 24


def test_bisect_calls_reordered_sums_rounding(emu, rng):
    y, _ = block(emu, rng)
    finding = bisect(y)
    assert finding.verdict == "rounding"
    assert "attention in first" in finding.node
    assert bisect(y, passes=["activation", "conversions"]).verdict == "identical"


def test_bisect_finds_a_planted_bug_behind_earlier_rounding(emu, rng, monkeypatch):
    """The wrong GELU is off by under 0.0005, less than the rounding before it causes."""

    def careless(first, then, role, right=fusion.activation):
        fused = right(first, then, role)
        return fused and replace(fused, settings={**fused.settings, "function": "gelu_tanh"})

    monkeypatch.setattr(fusion, "activation", careless)
    finding = bisect(block(emu, rng)[0])
    assert finding.verdict == "bug"
    assert "gelu+copy in second" in finding.node
    assert finding.explanation.startswith("fused, element")


def test_bisect_finds_memory_that_is_reused_too_soon(emu, rng, monkeypatch):
    lifetimes = arena.lifetimes
    shortened = lambda *given: {x: life[:2] for x, life in lifetimes(*given).items()}  # noqa: E731
    monkeypatch.setattr(arena, "lifetimes", shortened)
    _, _, (x,) = inputs(emu, rng, (4, 8))
    kept = x * 2
    finding = bisect(kept * 3 * 5 * 7 + kept)
    assert "add" in finding.node
    assert finding.verdict == "bug"


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda x: x @ x, r"m x k and k x n, got \(3, 4\) and \(3, 4\)"),
        (lambda x: x + x.transpose(), "do not broadcast"),
        (lambda x: x + np.zeros(4), "tensors of one graph"),
        (lambda x: x.reshape(5, 2), "cannot reshape"),
        (lambda x: x[3], "picks no"),
        (lambda x: x[::-1], "picks no"),
        (lambda x: x.activate("elu"), "the activations are"),
        (lambda x: x.argmax() * 2, "takes float32 or float16"),
        (lambda x: x.transpose().softmax(causal=True), "no more rows than columns"),
        (lambda x: (x * 2).__setitem__(0, x[1]), "a part of an input"),
        (lambda x: Program(x, passes=["magic"]), "the passes are"),
        (lambda x: Program(), "one or more tensors"),
    ],
)
def test_mistakes_are_named(emu, rng, mistake, message):
    with pytest.raises(wl.InputError, match=message):
        mistake(inputs(emu, rng, (3, 4))[2][0])


@pytest.mark.parametrize("seed", range(12))
def test_passes_change_nothing_on_random_views(emu, seed):
    rng = np.random.default_rng(seed)
    _, _, (x,) = inputs(emu, rng, (4, 2, 6))
    made = [x.softmax()]
    for step in rng.integers(5, size=7):
        y = made[rng.integers(len(made))]
        axes, dtype = rng.permutation(len(y.shape)).tolist(), rng.choice(["float16", "float32"])
        steps = [y.transpose(*axes), y.reshape(*y.shape[::-1]), y[..., ::2], y.astype(str(dtype))]
        made.append([*steps, y.astype("float16").transpose(*axes)][step])
    for fused, plain in zip(
        *(run(made[0], *made[-3:], passes=p) for p in (PASSES, ())), strict=True
    ):
        np.testing.assert_array_equal(fused, plain)


def test_a_rounded_and_turned_copy_beside_its_source(emu, rng):
    y = inputs(emu, rng, (4, 6))[2][0].softmax()
    single, turned = run(y, y.astype("float16").transpose())
    np.testing.assert_array_equal(turned, single.astype("f2").T)


def test_bisect_sees_a_difference_in_an_output_that_is_a_view(emu, rng):
    _, _, (q,) = inputs(emu, rng, (2, 9, 8))
    out = (0.3 * (q @ q.transpose())).softmax() @ q
    assert bisect(out.transpose(1, 0, 2)).verdict == "rounding"


def test_a_copy_keeps_the_old_values_and_integers_keep_theirs(emu, rng):
    graph, (a, b), (x, y) = inputs(emu, rng, (3, 5), (3, 5))
    old = x.astype("float32")
    x[...] = y
    ids = graph.input(emu.asarray([-1, 2**24 + 1, 0x7F80_0001], np.int32))
    for got, answer in zip(
        run(old, x.argmax()[-1:], ids),
        [a, b.argmax(1)[-1:], [-1, 2**24 + 1, 0x7F80_0001]],
        strict=True,
    ):
        np.testing.assert_array_equal(got, answer)
    with pytest.raises(wl.InputError, match="tensors of one graph"):
        inputs(emu, rng, (3, 5))[2][0].take(ids)

"""The Verilog that is written for random logic does what Amaranth's own simulator says."""

import json
import operator
import random
from pathlib import Path

import cocotb
import pytest
from amaranth.hdl import Array, Cat, Const, Module, Mux, Shape, Signal
from amaranth.hdl._nir import CombinationalCycle
from amaranth.lib import data, memory, wiring
from amaranth.lib.wiring import In, Out
from amaranth.sim import Simulator

from warploom.tb.harness import parameter, reset, simulate, tick
from warploom.verilog.design import convert
from warploom.verilog.emitter import Style

WIDTHS = [1, 2, 3, 5, 8, 16, 32, 33, 64, 65, 96, 256]
OUTPUTS = 48
BINARY = "add sub mul and_ or_ xor eq ne lt le gt ge"


class RandomLogic(wiring.Component):
    inputs: In(256).array(2)
    outputs: Out(256).array(OUTPUTS)

    def __init__(self, seed):
        self.seed = seed
        super().__init__()

    def bits(self, width):
        """An unsigned value of exactly this width, from what exists so far."""
        source = self.rng.choice(self.pool)
        start = self.rng.choice([0, self.rng.randrange(len(source))])
        return Cat(source[start:], self.rng.choice(self.inputs))[:width]

    def leaf(self):
        width = self.rng.choice(WIDTHS)
        value = self.bits(width) if self.rng.random() < 0.9 else Const(self.rng.getrandbits(width))
        return value.as_signed() if self.rng.random() < 0.3 else value

    def expression(self, depth=2):
        if depth == 0:
            return self.leaf()
        rng, a, b = self.rng, self.expression(depth - 1), self.expression(depth - 1)
        small, size = self.bits(rng.randint(0, 6)), rng.choice([1, 3, 8, 32, 70])
        forms = [lambda name=name: getattr(operator, name)(a, b) for name in BINARY.split()]
        forms += [
            lambda: rng.choice([~a, -a, a.any(), a.all(), a.xor(), a.bool(), abs(a)]),
            lambda: a << small,
            lambda: a >> small,
            lambda: a[:32] // small,
            lambda: a[:32] % small,
            lambda: Mux(small, a, b),
            lambda: Cat(a).bit_select(self.bits(rng.randint(1, 9)), size),
            lambda: Cat(a).word_select(self.bits(rng.randint(1, 5)), size),
            lambda: Array(self.leaf() for _ in range(4))[self.bits(2)],
            lambda: Cat(a[: rng.choice(WIDTHS)], b),
            lambda: self.bits(4).matches("1-0-", 3),
        ] * 2
        value = rng.choice(forms)()
        return value[: rng.choice(WIDTHS)] if len(value) > 256 or rng.random() < 0.3 else value

    def statements(self, m, domain, target, depth=2):
        rng = self.rng
        for _ in range(rng.randint(1, 2)):
            kind = rng.randrange(6 if depth else 3)
            if kind < 3:
                low = rng.randrange(len(target))
                places = [target, target[low : low + 40], target.word_select(self.bits(2), 8)]
                m.d[domain] += places[kind].eq(self.expression(rng.randint(0, 2)))
            elif kind < 5:
                for n, branch in enumerate([m.If, m.Elif, m.Else][: rng.randint(1, 3)]):
                    with branch(*[self.bits(rng.randint(1, 2))] * (n < 2)):
                        if rng.random() < 0.8:
                            self.statements(m, domain, target, depth - 1)
            else:
                cases = [[n] for n in rng.sample(range(8), 5)]
                cases += rng.choice([[], [["1-0", 1]], [[]], [[cases[0][0]]]])
                with m.Switch(self.bits(3)):
                    for patterns in [*cases, None]:
                        with m.Default() if patterns is None else m.Case(*patterns):
                            if rng.random() < 0.7:
                                self.statements(m, domain, target, 0)

    def ram(self, m, transparent):
        m.submodules += (ram := memory.Memory(shape=96, depth=4, init=[5, 6, 7, 8]))
        write = ram.write_port(granularity=self.rng.choice([8, 96]))
        read = ram.read_port(transparent_for=[write] if transparent else [])
        direct, started = ram.read_port(domain="comb"), Signal()
        m.d.sync += started.eq(1)
        m.d.comb += [
            s.eq(self.bits(len(s))) for s in (write.addr, write.data, read.addr, direct.addr)
        ]
        m.d.comb += write.en.eq(Mux(self.inputs[0].any(), self.bits(len(write.en)), 0))
        m.d.comb += read.en.eq(self.bits(1) | ~started)
        return Cat(Mux(started, read.data, 0), direct.data)

    def elaborate(self, platform):
        m, self.rng, self.pool = Module(), random.Random(self.seed), list(self.inputs)
        parts = [m, Module(), Module(), Module()]
        m.submodules.left, m.submodules.right, parts[2].submodules.inner = parts[1:]
        for n, output in enumerate(self.outputs):
            part, width = self.rng.choice(parts), self.rng.choice(WIDTHS)
            shapes = [Shape(width, n % 3 == 0), data.StructLayout({"a": 5, "b": 64, "c": width})]
            signal = Signal(shapes[n % 5 == 0], name=self.rng.choice(["x", "reg", "t"]))
            target = signal.as_value() if n % 5 == 0 else signal
            if n % 20 == 1:
                part.d.comb += target.eq(self.ram(part, n % 40 == 1)[self.rng.choice([0, 90]) :])
            else:
                self.statements(part, "sync" if n % 4 == 0 else "comb", target)
            m.d.comb += output.eq(target)
            self.pool += [target] * (n % 4 == 0 or n % 3 == 0)
        return m


def expected_outputs(seed, stimulus):
    logic, rows = RandomLogic(seed), []

    async def bench(context):
        await context.tick()
        for inputs in stimulus:
            for signal, value in zip(logic.inputs, inputs, strict=True):
                context.set(signal, value)
            rows.append([context.get(output) for output in logic.outputs])
            await context.tick()

    simulator = Simulator(logic)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()
    return rows


@cocotb.test(timeout_time=10, timeout_unit="us")
async def outputs_match(dut):
    await reset(dut)
    for inputs, outputs in json.loads(Path(parameter("cycles")).read_text()):
        dut.inputs__0.value, dut.inputs__1.value = inputs
        await tick(dut)
        for n, expected in enumerate(outputs):
            assert int(dut[f"outputs__{n}"].value) == expected, f"output {n}"


@pytest.mark.parametrize(("seed", "style"), list(enumerate(Style)))
def test_random_logic(seed, style, tmp_path):
    rng = random.Random(seed)
    stimulus = [[rng.getrandbits(256) for _ in range(2)] for _ in range(60)]
    cycles = tmp_path / "cycles.json"
    cycles.write_text(
        json.dumps(list(zip(stimulus, expected_outputs(seed, stimulus), strict=True)))
    )
    simulate(RandomLogic(seed), __name__, parameters={"cycles": str(cycles)}, style=style)


class Loop(wiring.Component):
    total: Out(8)

    def elaborate(self, platform):
        m = Module()
        m.d.comb += self.total.eq(self.total[4:] + 1)
        return m


def test_a_combinational_loop_is_named():
    with pytest.raises(CombinationalCycle, match="signal total"):
        convert(Loop())

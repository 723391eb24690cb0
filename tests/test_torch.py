"""``torch.compile`` on the GPU, against PyTorch on the CPU."""

import copy
from dataclasses import replace

import pytest
import torch
from torch import nn

import warploom as wl
from warploom.graph import lowering
from warploom.torch import backend, bisecting, profiling

pytestmark = pytest.mark.filterwarnings("error:PyTorch ran")


@pytest.fixture(autouse=True)
def _fresh():
    torch.manual_seed(0)
    torch.compiler.reset()


def compiled(function, **options):
    return torch.compile(function, backend=backend, options=options or None)


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(3, 24, 3, stride=2, padding=1)
        self.inner = nn.Conv2d(24, 24, (3, 2), padding=(2, 1), dilation=2, groups=2, bias=False)
        self.norm = nn.BatchNorm2d(24)
        for numbers in (*self.norm.parameters(), self.norm.running_mean, self.norm.running_var):
            nn.init.uniform_(numbers, 0.5, 1.5)

    def forward(self, x):
        x = nn.functional.max_pool2d(self.stem(x), 2, 1)
        return (self.norm(self.inner(x)) + x).relu()


@pytest.mark.parametrize("name", ["rtl-tiny", "rtl-default"])
@torch.no_grad()
def test_a_residual_block_on_the_rtl(device_named, name):
    net, x = Residual().eval(), torch.randn(2, 3, 13, 11)
    with device_named(name), profiling() as rows:
        torch.testing.assert_close(compiled(net)(x), net(x), atol=4e-3, rtol=0)
    assert all(row.least_cycles < row.cycles for row in rows)
    stem, inner = (row for row in rows if row.counters["array_cycles"])
    assert (stem.layer, stem.macs) == ("stem", 2 * 7 * 6 * 24 * 27)
    assert (inner.layer, inner.name) == ("inner", "convolution+multiply+add+add+relu_nan")


def test_training_on_the_rtl_follows_pytorch(rtl):
    ours = nn.Sequential(nn.Embedding(5, 6), nn.Linear(6, 4), nn.ReLU())
    theirs, ids = copy.deepcopy(ours), torch.tensor([1, 4, 1])
    for net, call in [(ours, compiled(ours, precision="float32")), (theirs, theirs)]:
        for _ in range(3):
            net.zero_grad()
            call(ids).square().sum().backward()
            for weight in net.parameters():
                weight.data -= 0.05 * weight.grad
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


@torch.no_grad()
def test_weights_stay_until_they_change(emu, monkeypatch):
    nets = [nn.Linear(64, 32) for _ in range(2)]
    calls, launched, run = [*map(compiled, nets)], [], emu._run
    monkeypatch.setattr(emu, "_run", lambda some, **how: (launched.extend(some), run(some, **how)))

    def cost(which, rows):
        """The launches of a call, and the bytes that it copies beside its input and result."""
        x = torch.randn(rows, 64)
        launched.clear()
        with emu.measure() as measured:
            torch.testing.assert_close(calls[which](x), nets[which](x), atol=5e-3, rtol=0)
        return len(launched), 32 * measured.copy_cycles - rows * (64 + 32) * 4

    all_weights, matrix = 65 * 32 * 4, 64 * 32 * 4
    assert cost(0, 3) == cost(1, 3) == (3, all_weights)
    assert cost(0, 3) == cost(1, 3) == cost(0, 5) == cost(0, 7) == (2, 0)
    nets[0].weight.data *= 2
    assert [cost(0, 7), cost(0, 3), cost(1, 3)] == [(3, matrix), (2, 0), (2, 0)]


@torch.no_grad()
def test_bisect_names_a_wrong_node(emu, monkeypatch):
    net, x, launches = nn.Linear(64, 32), torch.randn(3, 64), lowering.launches

    def without_the_bias(device, node, *rest):
        inputs = {role: ref for role, ref in node.inputs.items() if role != "bias"}
        return launches(device, replace(node, inputs=inputs), *rest)

    with bisecting() as findings:
        compiled(net)(x)
        monkeypatch.setattr(lowering, "launches", without_the_bias)
        compiled(net)(x)
    assert [finding.verdict == "bug" for finding in findings] == [False, True]
    assert "matmul+add" in findings[1].node


def test_nothing_runs_on_the_cpu_in_silence(emu):
    with pytest.raises(wl.InputError, match=r"no lowering for aten\._fft_r2c"):
        compiled(torch.fft.rfft)(torch.ones(3))
    with pytest.warns(UserWarning, match="a part of this call on the CPU"):
        compiled(lambda x: (x.T, print()))(torch.ones(3, 2))
    with pytest.warns(UserWarning, match="all of this call on the CPU"):
        compiled(lambda x: print(x))(torch.ones(3))


def test_what_cannot_be_obeyed_is_refused(device_named):
    with pytest.raises(wl.InputError, match="no device is open"):
        compiled(torch.neg)(torch.ones(3))
    with pytest.raises(Exception, match="one option is precision"):
        compiled(torch.neg, precision="fp8")(torch.ones(3))
    with pytest.raises(Exception, match="has no modes"):
        torch.compile(torch.neg, backend="warploom", mode="max-autotune")(torch.ones(3))
    with device_named("emu-tiny"), pytest.raises(wl.InputError, match="set bf16"):
        compiled(torch.neg, precision="tf32")(torch.ones(3))

"""``torch.compile`` against PyTorch on the CPU."""

import copy

import pytest

import warploom as wl

torch = pytest.importorskip("torch", reason="PyTorch is optional, and not installed")
nn = torch.nn


@pytest.fixture
def compiled(emu):
    from warploom.torch import backend

    torch.manual_seed(0)
    torch.compiler.reset()
    return lambda f, **options: torch.compile(f, backend=backend, options=options or None)


@pytest.mark.parametrize(("precision", "error"), [("tf32", 3e-3), ("float32", 1e-5)])
@torch.no_grad()
def test_convolutions_and_pooling(compiled, precision, error):
    net = nn.Sequential(
        nn.Conv2d(3, 8, 3, padding=1),
        nn.MaxPool2d(3, 2, 1),
        nn.Conv2d(8, 8, (2, 3), stride=(2, 1), padding=2, dilation=2, groups=2),
        nn.AvgPool2d(3, 2, 1, ceil_mode=True, count_include_pad=False),
    )
    x = torch.randn(2, 3, 9, 8)
    torch.testing.assert_close(compiled(net, precision=precision)(x), net(x), atol=error, rtol=0)


def test_training_follows_pytorch(compiled):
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
def test_weights_stay_until_they_change_and_shapes_may(compiled, emu):
    from warploom.torch import profiling

    net = nn.Linear(64, 32)
    call, x = compiled(net), torch.randn(3, 64)
    call(x)
    with emu.measure() as run, profiling() as rows:
        call(x)
    assert run.copy_cycles == (3 * 64 + 3 * 32) * 4 // 32
    assert [row.macs for row in rows if row.name == "matmul+add"] == [3 * 64 * 32]
    net.weight.data *= 2
    for each in (x, torch.randn(5, 64), torch.randn(7, 64)):
        torch.testing.assert_close(call(each), net(each), atol=5e-3, rtol=0)


def test_nothing_runs_on_the_cpu_in_silence(compiled):
    with pytest.raises(wl.InputError, match=r"no lowering for aten\._fft_r2c"):
        compiled(lambda x: torch.fft.rfft(x))(torch.ones(3))
    with pytest.warns(UserWarning, match="on the CPU"):
        compiled(lambda x: (x + x, print()))(torch.ones(3))


@torch.no_grad()
def test_batch_norm_with_its_running_statistics(compiled):
    net, x = nn.BatchNorm2d(3), torch.randn(2, 3, 4, 4)
    net(x + 1)
    torch.testing.assert_close(compiled(net.eval())(x), net(x))

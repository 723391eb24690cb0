"""Lock step has to notice when the two sides differ."""

import numpy as np
import pytest

import warploom as wl
from warploom.arch.operations import IntOp
from warploom.refmodels.emulator import executor
from warploom.sim.lockstep import LockStep, Mismatch

SOURCE = """
__global__ void scale(int* x) {
    if (threadIdx.x % 2) x[threadIdx.x] *= x[0];
}
"""


@pytest.fixture(scope="module")
def port():
    with LockStep("tiny") as port:
        yield port


def launch(port):
    with wl.Device(port, "tiny") as gpu, gpu.measure() as run:
        gpu.compile(SOURCE).kernel("scale")(1, 40, (gpu.asarray(np.arange(3, 43), np.int32),))
    return run


def test_every_instruction_is_checked(port):
    before = port.checked
    launch(port)
    assert port.checked - before == launch("emu").counters["issued"] > 0


def test_a_wrong_value_is_reported_with_its_instruction(port, monkeypatch):
    def wrong_for_one_operand(op, *operands, evaluate=executor.evaluate, **options):
        result = evaluate(op, *operands, **options)
        return result + (result == 3 * 8) if op is IntOp.MUL else result

    monkeypatch.setattr(executor, "evaluate", wrong_for_one_operand)
    with pytest.raises(Mismatch, match="lane 5: RTL 00000018, emulator 00000019") as caught:
        launch(port)
    assert "mask aaaaaaaa  mul " in str(caught.value).splitlines()[-1]


@pytest.mark.parametrize(("field", "change"), [("pc", 4), ("mask", 2)])
def test_other_threads_or_another_pc_are_reported(port, monkeypatch, field, change):
    def tampered(events=port.events):
        trace = events()
        [event for event in trace if event.channel == "issue"][9].fields[field] ^= change
        return trace

    monkeypatch.setattr(port, "events", tampered)
    with pytest.raises(Mismatch, match="in place of the last instruction below, the emulator runs"):
        launch(port)


def test_a_lost_store_is_reported(port, monkeypatch):
    monkeypatch.setattr(executor.AddressSpace, "store", lambda *arguments: None)
    with pytest.raises(Mismatch, match="20 bytes of memory differ"):
        launch(port)


@pytest.mark.parametrize("preset", ["tiny", "default"])
def test_the_tensor_operations_agree(device_named, rng, preset):
    with device_named(f"lockstep-{preset}") as gpu:
        q, k, v = (gpu.asarray(rng.standard_normal((21, 21)), np.float16) for _ in range(3))
        assert np.isfinite(wl.ops.matmul(q, k).get()).all()
        assert np.isfinite(wl.ops.attention(q, k, v, causal=True).get()).all()


FAULTS_LATE = """
__global__ void late(volatile int* x, int* target, int rounds) {
    for (int n = 0; n != rounds; n++) x[threadIdx.x] = atomicAdd((int*)x + 64, 1);
    *target = 1;
}
"""


@pytest.mark.parametrize(("rounds", "error"), [(3, wl.KernelFault), (-1, wl.Timeout)])
def test_a_fault_after_stores_and_atomics_is_reported_as_that_fault(port, rounds, error):
    before = port.checked
    with wl.Device(port, "tiny", max_cycles=20_000) as gpu, pytest.raises(error):
        gpu.compile(FAULTS_LATE).kernel("late")(
            2, 40, (gpu.zeros(65, np.int32), 0x4000_0000, rounds)
        )
    assert port.checked - before > 20

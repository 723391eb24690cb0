"""Random machine code is encoded right, and a failure shrinks to the instruction at fault."""

import shutil
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import warploom as wl
from warploom.arch import isa
from warploom.arch.config import PRESETS
from warploom.arch.errors import SimulatorError
from warploom.arch.operations import IntOp
from warploom.refmodels.emulator import Emulator, executor
from warploom.sim.lockstep import LockStep, Mismatch
from warploom.tb.random import other_emulator, qemu
from warploom.tb.random.cases import Case, Stopped
from warploom.tb.random.code import Jump, as_bytes, assemble, bound, shrink, statement, word
from warploom.tb.random.configs import random_config
from warploom.tb.signoff import lockstep

TINY = PRESETS["tiny"]
needs_qemu = pytest.mark.skipif(
    not (qemu.DEBIAN_KEYS.is_file() or shutil.which("qemu-riscv32")),
    reason="no QEMU on PATH, and it is only installed on Debian",
)


@pytest.fixture
def wrong_xor(monkeypatch):
    def evaluate(op, *operands, right=executor.evaluate, **options):
        return right(op, *operands, **options) + (op is IntOp.XOR)

    monkeypatch.setattr(executor, "evaluate", evaluate)


@given(st.sampled_from(["addi", "sw", "beq", "jal"]), st.integers(-1024, 1023), st.integers(0, 31))
def test_constants_and_registers_are_encoded_as_they_are_decoded(name, half, register):
    bits = word(name, register, register, register, i=2 * half)
    row = isa.decode(bits)
    assert (row.name, isa.immediate(row.immediate, bits)) == (name, 2 * half)
    assert {r.number(bits) for r in (*row.results, *row.sources)} == {register}


def test_random_configs_differ_in_every_field():
    configs = [vars(random_config(seed)) for seed in range(30)]
    assert [name for name in configs[0] if len({each[name] for each in configs}) == 1] == []


def test_lock_step_has_every_preset_and_several_channels():
    for seed in range(3):
        gpus = lockstep.gpus(seed).values()
        assert set(PRESETS.values()) <= set(gpus)
        assert {config.dram_channels for config in gpus} == {1, 2, 4}


@pytest.mark.parametrize("preset", ["tiny", "default", "fpga"])
def test_programs_have_all_instructions_of_a_gpu_and_no_others(preset):
    config, names = PRESETS[preset], set()
    for seed in range(12):
        code, at = as_bytes(assemble(Case.draw(seed, config, 50_000).body)), 0
        while at < len(code):
            names.add(isa.decode(bits := isa.word_at(code, at)).name)
            at += isa.length(bits)
    assert set(isa.BY_NAME) - names == {"ebreak", "assert.fail", *isa.lacking(config)}


def test_a_mismatch_shrinks_to_a_few_instructions(wrong_xor, monkeypatch):
    def failure_of(case, config, *_):  # On one simulator, to save the time of starting it.
        try:
            case.run(port, config)
        except wl.Error as error:
            return error

    monkeypatch.setattr(lockstep, "failure_of", failure_of)
    case = replace(Case.draw(2, TINY, 9000), grid=(1, 1, 1))
    with LockStep(TINY) as port:
        short, error = lockstep.smallest(case, TINY, 0)
    assert (type(error), "xor" in short.listing()) == (Mismatch, True)
    assert len(assemble(short.body)) <= 4 < 200 < len(assemble(case.body))


def test_shrinking_leaves_a_bound_statement_in_its_place():
    inner = statement(word("commit"))
    free, held = (statement(word("bar"), (inner,)),), (statement(word("bar"), bound(inner)),)
    shrunk = [
        shrink(block, lambda less: word("commit") in assemble(less)) for block in (free, held)
    ]
    assert shrunk == [(inner,), held]


def test_a_hang_and_a_fault_are_failures():
    with LockStep(TINY) as port:
        for part, cause in [(word("ebreak"), "faulted with TRAP"), (Jump("jal", 0), "is not DONE")]:
            case = replace(Case.draw(0, TINY, 1), body=(statement(part),), max_cycles=20_000)
            with pytest.raises(Stopped, match=cause):
                case.run(port, TINY)


@needs_qemu
@pytest.mark.parametrize("wrong", [IntOp.XOR, IntOp.SH2ADD, IntOp.ROL, IntOp.CZERO_NEZ, "FP16"])
def test_qemu_notices_a_wrong_instruction_of_each_extension(monkeypatch, wrong):
    def evaluate(op, *operands, right=executor.evaluate, **options):
        is_wrong = op is wrong or (wrong == "FP16" and options["half"])
        return right(op, *operands, **options) + is_wrong

    monkeypatch.setattr(executor, "evaluate", evaluate)
    with pytest.raises(other_emulator.Disagreement, match="QEMU"):
        all(other_emulator.compare(Emulator(TINY), TINY, seed) for seed in range(5))


@needs_qemu
def test_the_rtl_agrees_with_qemu(device_named):
    with device_named("rtl-tiny") as gpu:
        assert all(other_emulator.compare(gpu._memory.driver.port, TINY, n) for n in range(5))


def test_without_qemu_or_debian_the_error_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setattr(qemu, "DEBIAN_KEYS", tmp_path / "none")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("WARPLOOM_CACHE", str(tmp_path))
    with pytest.raises(SimulatorError, match="install qemu-user"):
        qemu.find()

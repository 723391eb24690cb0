"""The public interface is a promise: a name, parameter or flag may be added, but none changed."""

import dataclasses
import importlib
import inspect
import os
import pkgutil
import re
from pathlib import Path

import pytest
import typer

import warploom as wl
from warploom.arch.counters import COUNTERS
from warploom.cli.main import app
from warploom.runtime.measurement import DeviceInfo, Measurement
from warploom.runtime.module import Kernel, Module
from warploom.tb.lib.tally import tally

PINNED = Path(__file__).parent / "golden" / "interface.txt"
#: Users get these from calls, and do not make them.
RETURNED = [Module, Kernel, Measurement, DeviceInfo]
PLAIN = (bool, int, float, str, type(None))


def of_function(name, function):
    """A line for each fact that a caller can lean on."""
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    parameters = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    yield f"{name} needs ({', '.join(p.name for p in parameters if p.default is p.empty)})"
    for n, parameter in enumerate(parameters, 1):
        default = f"={parameter.default!r}" if isinstance(parameter.default, PLAIN) else ""
        place = "by name" if parameter.kind is parameter.KEYWORD_ONLY else f"as argument {n}"
        yield f"{name} takes {parameter.name}{default} {place}"


def of_class(name, kind):
    ours = [base for base in kind.__mro__ if base.__module__.startswith("warploom")]
    members = {n for base in ours for n in [*vars(base), *inspect.get_annotations(base)]}
    for member in sorted(n for n in members if n[0] != "_" or n in ("__call__", "__enter__")):
        if inspect.isfunction(function := getattr(kind, member, None)):
            yield from of_function(f"{name}.{member}", function)
        else:
            yield f"{name}.{member}"
    if issubclass(kind, Exception):
        yield from (f"{name} is a {base.__name__}" for base in kind.__mro__[1:-3])
    elif kind not in [wl.Array, *RETURNED] and not dataclasses.is_dataclass(kind):
        yield from of_function(name, kind.__init__)


def of_package(name):
    package = importlib.import_module(name)
    for member in package.__all__:
        value, path = getattr(package, member), f"{name}.{member}"
        yield path
        if inspect.ismodule(value):
            yield from of_package(value.__name__)
        elif inspect.isclass(value):
            yield from of_class(path, value)
        elif callable(value):
            yield from of_function(path, value)


def of_command(name, command):
    yield f"{name} needs ({', '.join(p.opts[0] for p in command.params if p.required)})"
    arguments = [p for p in command.params if p.param_type_name == "argument"]
    yield from (f"{name} takes {p.name} as argument {n}" for n, p in enumerate(arguments, 1))
    for option in (p for p in command.params if p not in arguments):
        default = f", by default {option.default}" if option.default is not None else ""
        value = "" if option.is_flag else f" VALUE{default}"
        yield from (f"{name} {flag}{value}" for flag in option.opts)
    for word, each in getattr(command, "commands", {}).items():
        yield from of_command(f"{name} {word}", each)


def attributes():
    with wl.Device("emu", "tiny") as gpu:
        objects = {"warploom.Device": gpu, "warploom.Array": gpu.empty(1)}
    return [f"{name}.{n}" for name, each in objects.items() for n in vars(each) if n[0] != "_"]


def interface():
    makefile = (Path(__file__).parents[1] / "Makefile").read_text()
    workloads = re.search(r"^WORKLOADS := (.*)", makefile, re.M)[1].split()
    targets = [*re.findall(r"^(\w+):", makefile, re.M), *(f"sim-{name}" for name in workloads)]
    return {
        *attributes(),
        *of_package("warploom"),
        *of_package("warploom.tools"),
        *(line for kind in RETURNED for line in of_class(f"a {kind.__name__}", kind)),
        *(f"counter {counter.name}" for counter in COUNTERS),
        *of_command("$ warploom", typer.main.get_command(app)),
        *(f"$ make {target}" for target in targets),
    }


def test_nothing_that_was_promised_is_gone():
    pinned, present = set(PINNED.read_text().splitlines()), interface()
    if os.environ.get("WARPLOOM_RENEW"):
        PINNED.write_text("".join(f"{line}\n" for line in sorted(pinned | present)))
    assert sorted(pinned - present) == []
    assert {"warploom.Device", "$ warploom sim --config VALUE, by default default"} <= pinned
    tally("promises", len(pinned))


@pytest.mark.parametrize("name", PINNED.with_name("documented_names.txt").read_text().split())
def test_a_name_that_the_docs_of_a_release_show_is_still_there(name):
    assert pkgutil.resolve_name(name) is not None


def test_only_a_change_that_could_break_a_caller_shows():
    promised = set(of_function("f", lambda a, b=1, *, c=2: None))
    assert promised <= set(of_function("f", lambda a, b=1, new=0, *, c=2, newer=0: None))
    for changed in [
        lambda a, new=0, b=1, *, c=2: None,
        lambda a, b=0, *, c=2: None,
        lambda a, b=1, *, d=2: None,
        lambda a, b=1, *, c=2, needed: None,
    ]:
        assert promised - set(of_function("f", changed))

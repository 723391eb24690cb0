"""Choices among names, checked while the GPU is elaborated.

A multiplexer gives zero for a case that it lacks. So an operation that has been added to
``arch.operations``, and forgotten here, would compute a wrong answer in silence.
"""

from collections.abc import Iterable, Mapping
from enum import Enum
from typing import TypeVar

from warploom.arch.errors import ConfigError

Choice = TypeVar("Choice")


class MissingHardware(ConfigError):
    """An operation, format or policy has a name, but no logic."""


def require_all(names: Iterable[Enum], built: Iterable[Enum], block: object) -> None:
    """Raises unless ``block``, or what a string names, has ``built`` every one of ``names``."""
    done = set(built)
    if missing := [f"{type(name).__name__}.{name.name}" for name in names if name not in done]:
        who = block if isinstance(block, str) else type(block).__name__
        raise MissingHardware(f"{who} has no hardware for {', '.join(missing)}")


def look_up(name: str, built: Mapping[str, Choice], kind: str) -> Choice:
    """``built[name]``, where ``kind`` says what is being chosen, such as a scheduling policy."""
    if name not in built:
        raise MissingHardware(f"the {kind} '{name}' has no hardware; there is {', '.join(built)}")
    return built[name]

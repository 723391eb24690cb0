"""How a test learns that the sign-off wants all of its cases, and tells it how many have passed."""

import os

from warploom.tb.signoff.part import FULL_VARIABLE, TALLY_VARIABLE

IN_FULL = FULL_VARIABLE in os.environ


def tally(what: str, count: int) -> None:
    """Add to a figure of the sign-off, if one is listening."""
    if path := os.environ.get(TALLY_VARIABLE):
        with open(path, "a") as file:
            print(count, what, file=file)

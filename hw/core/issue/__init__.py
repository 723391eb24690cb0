"""Choosing the warp that runs: the scoreboard and the warp scheduler."""

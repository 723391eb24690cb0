"""Sign-off: the evidence that the hardware is right, and is hardware.

Each name in ``runner.PARTS`` is a module or package here, with ``check(run: Run) -> Findings``.
"""

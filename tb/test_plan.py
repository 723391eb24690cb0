"""No group of the test plan is left without a test that must hit it."""

import re
from pathlib import Path

from warploom.tb import plan
from warploom.tb.lib.coverage import Covergroup


def test_each_group_of_the_plan_is_demanded_by_its_test():
    groups = {name: group for name, group in vars(plan).items() if isinstance(group, Covergroup)}
    root, demanded = Path(__file__).resolve().parents[1], {}
    for path in plan.PLAN:
        (name,) = re.findall(r"covers=plan\.(\w+)", (root / path).read_text("utf-8"))
        demanded[path] = groups.pop(name)
    assert (demanded, groups) == (plan.PLAN, {})

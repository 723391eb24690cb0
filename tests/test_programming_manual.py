"""The examples in the manual run."""

import re
from pathlib import Path

import numpy as np
import pytest

MANUAL = (Path(__file__).parents[1] / "docs" / "programming.md").read_text()


def examples(language):
    return re.findall(rf"```{language}\n(.*?)```", MANUAL, re.S)


def test_the_python_examples(capsys):
    exec("\n".join(examples("python")), {})
    printed = capsys.readouterr().out
    assert printed.startswith("[0. 2. 4. 6.] ")
    assert "145.0" in printed


def test_the_tensor_example(gpu, rng):
    (source,) = examples("cuda")
    a, c = rng.integers(-9, 9, (16, 16)), gpu.empty((16, 16), np.float32)
    square = gpu.compile(source).kernel("square")
    square(1, 1, (gpu.asarray(a, np.float16), c), accumulator_mem=1024)
    assert (c.get() == a @ a).all()


@pytest.mark.parametrize(
    ("page", "printed"), [("matmul", "64.0\n"), ("models", "(8, 32) ['mlp'] identical\n")]
)
def test_the_examples_of_other_pages(capsys, page, printed):
    text = (Path(__file__).parents[1] / "docs" / f"{page}.md").read_text()
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.S)), {})
    assert capsys.readouterr().out == printed

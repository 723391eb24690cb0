"""Life patterns load as people save them, and nothing is misread."""

import gzip
from itertools import groupby

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from warploom import InputError
from warploom.files.patterns import parse_pattern, read_pattern

GLIDER = [[0, 1, 0], [0, 0, 1], [1, 1, 1]]
BODY = "bob$2bo$3o!"
RULES = ["B3/S23", "b3/s23", "23/3", "32/3", "S23/B3", "B3S23", "Life"]


@pytest.mark.parametrize(
    "text",
    [
        *(f"x = 3, y = 3, rule = {rule}\n{BODY}" for rule in RULES),
        f"x=3,y=3\n{BODY}",
        f"X = 3, Y = 3, Rule = B3/S23 \n\n{BODY}\n",
        f"#N Glider!\n#C x = 9, é\n#R -1 -1\n#r 23/3\n\nx = 3, y = 3\n{BODY}",
        f"x = 3, y = 3\n{BODY} found by = someone\n3o$ more text",
        "x = 3, y = 3\nbo$2\nbo $\n#C between\n3\no\n!",
        "x = 3, y = 3, rule = B3/S23\n.A$2.A$3A!",
        f"x = 0, y = 0\n{BODY}",
        BODY,
        "!Name: Glider\n!\n.O\n..O\nOOO\n\n",
        ".*.  \n..*\n***",
        "x = 3, y = 3\nbxb$2by$ozx!",
        "X = 3, Y = 3\nBXB$2BO$3Y!",
        "#Life 1.05\n#D A glider\n#N\n#P -1 -1\n.*\n..*\n***\n",
        "#Life 1.05\n#R 23/3\n#P 4 -7\n***\n\n#P 5 -9\n*\n.*\n#P 4 -7\n.\n",
        "#P 1 0\n*\n#P 0 1\n..*\n***",
        "#Life 1.06\n0 -1\n1 0\n-1 1\n 0\t1\n1 1\n1 1\n\n",
        f"#Life 1.05\n#P 5 5\nx = 3, y = 3\n{BODY}",
    ],
)
@pytest.mark.parametrize(
    ("newline", "encoding"),
    [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r", "latin-1"), ("\r\n", "utf-16")],
)
def test_a_glider_in_every_spelling(tmp_path, text, newline, encoding):
    (path := tmp_path / "pattern.txt").write_bytes(text.replace("\n", newline).encode(encoding))
    assert read_pattern(path).cells.tolist() == GLIDER
    path.write_bytes(gzip.compress(path.read_bytes()))
    assert read_pattern(path).cells.tolist() == GLIDER


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        (gzip.compress(BODY.encode())[:-6], "damaged gzip file"),
        (gzip.compress(BODY.encode())[:10] + b"\xff" * 20, "damaged gzip file"),
        (gzip.compress(bytes(1 << 20)) * 999, "unzipped, it is larger than the limit"),
    ],
    ids=["short", "garbled", "huge"],
)
def test_a_bad_gzip_file_is_refused(tmp_path, raw, cause):
    (path := tmp_path / "pattern.rle.gz").write_bytes(raw)
    with pytest.raises(InputError, match=cause):
        read_pattern(path)


@pytest.mark.parametrize("text", ["x = 2, y = 4\no3$bo!", "O\n\n\n.O"])
def test_empty_rows_are_kept(text):
    assert parse_pattern(text).cells.tolist() == [[1, 0], [0, 0], [0, 0], [0, 1]]


def test_a_long_pattern_is_read_whole(rng):
    cells = (rng.random((500, 700)) < rng.random((500, 1))).astype(np.uint8)
    runs = ([(len([*run]), "bo"[live]) for live, run in groupby(row)] for row in cells)
    body = "$".join("".join(f"{n if n > 1 else ''}{cell}" for n, cell in row) for row in runs)
    assert (parse_pattern(f"x = 700, y = 500\n{body}!").cells == cells).all()


def test_a_count_may_be_wrapped_between_its_digits():
    assert parse_pattern("x = 12, y = 1\n1\n2o!").cells.tolist() == [[1] * 12]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *(
            (f"x = 3, y = 3, rule = {rule}\n{BODY}", "only Conway")
            for rule in ["B36/S23", "3/23", "23/3/4", "B3/S23H", "LifeHistory"]
        ),
        (f"#r 23/36\nx = 3, y = 3\n{BODY}", "only Conway"),
        ("!Rule: B36/S23\nOOO", "only Conway"),
        (f"x = 3, y = 3, rule = B3/S23:P9,9\n{BODY}", "not a plain torus"),
        (f"x = 2, y = 3\n{BODY}", "header says 2x3"),
        ("x = 3, y = 3\nbob$2bo$3", "no closing"),
        ("x = 3, y = 3\nbob$2b?$3o!", "line 2 has '?'"),
        ("x = 3, y = 1\n.ApA!", "state pA"),
        ("x = 3, y = 1\n.AC!", "state C"),
        ("x = 3, y = 1\nAB.!", "two states"),
        (f"x = 3\n{BODY}", "line 1 is not a header"),
        ("x = 1000000000, y = 1000000000\no!", "the limit is"),
        ("999999999o999999999$o!", "the limit is"),
        ("9" * 30 + "o!", "is too large"),
        (".O.\n.?.", "line 2 has '?'"),
        ("[M2] (golly 4.2)\n.*$", "can save this one as RLE"),
        ("#Life 1.05\n#R 23/36\n#P 0 0\n***", "only Conway"),
        ("#Life 1.05\n#P 0\n***", "line 2 has '0'"),
        ("#Life 1.05\n#P 0 0\n*\n#P 999999 999999\n*", "the limit is"),
        ("#Life 1.06\n0 0\n1 1 1", "line 3 has '1 1 1'"),
        ("#Life 1.06\n0 0\n999999999999 -999999999999", "the limit is"),
        ("#C nothing\n", "no pattern"),
    ],
)
def test_refusals_name_their_cause(text, cause):
    with pytest.raises(InputError) as raised:
        parse_pattern(text)
    assert cause in str(raised.value)


def test_a_pattern_is_centred_on_its_board():
    pattern = parse_pattern(f"x = 3, y = 3, rule = B3/S23:T7,5\n{BODY}")
    assert (pattern.on_board(None) == np.pad(GLIDER, ((1, 1), (2, 2)))).all()
    with pytest.raises(InputError, match="does not fit a 9x2 board"):
        pattern.on_board((9, 2))


@given(st.text("xy=, 012bo$!#P-.O\n*rule", max_size=24))
def test_any_text_is_read_or_refused(text):
    try:
        cells = parse_pattern(text).cells
    except InputError:
        return
    assert cells.ndim == 2

"""A made-up library of six cells, for checks of structure that need no real one.

A gate takes ``DELAY_PS``, so the length of a path can be counted by hand. It takes one more for
a hundred loads, since ABC cannot size a gate whose delay is constant.
"""

from pathlib import Path

DELAY_PS, SETUP_PS = 10, 5

_GATES = {
    "INV": ("A", "!A", "negative_unate"),
    "BUF": ("A", "A", "positive_unate"),
    "NAND": ("AB", "!(A&B)", "negative_unate"),
    "NOR": ("AB", "!(A|B)", "negative_unate"),
}
_DELAYS = ("cell_rise", "cell_fall", "rise_transition", "fall_transition")


def _tables(kinds: tuple[str, ...], ps: int) -> str:
    row = f'"{ps}, {ps + 0.5}, {ps + 1}"'
    return "".join(f"{kind} (flat) {{ values ({row}, {row}); }}\n" for kind in kinds)


def _input(name: str, more: str = "") -> str:
    return f"pin ({name}) {{ direction : input; capacitance : 1;\n{more} }}\n"


def _timing(pin: str, how: str, tables: str) -> str:
    return f'timing () {{ related_pin : "{pin}"; {how};\n{tables} }}\n'


def _gate(name: str, pins: str, function: str, sense: str) -> str:
    arcs = (_timing(pin, f"timing_sense : {sense}", _tables(_DELAYS, DELAY_PS)) for pin in pins)
    output = f'pin (Y) {{ direction : output; function : "{function}";\n{"".join(arcs)} }}'
    return f"cell ({name}) {{ area : 1;\n{''.join(map(_input, pins))}{output} }}\n"


def _flip_flop() -> str:
    setups = _tables(("rise_constraint", "fall_constraint"), SETUP_PS)
    data = _input("D", _timing("C", "timing_type : setup_rising", setups))
    arc = _timing("C", "timing_type : rising_edge", _tables(_DELAYS, DELAY_PS))
    return f"""cell (DFF) {{ area : 4;
ff (state, inverse) {{ clocked_on : "C"; next_state : "D"; }}
{_input("C", "clock : true;")}{data}
pin (Q) {{ direction : output; function : "state";\n{arc} }} }}
"""


def _latch() -> str:
    return f"""cell (LATCH) {{ area : 3;
latch (state, inverse) {{ enable : "C"; data_in : "D"; }}
{_input("C")}{_input("D")}
pin (Q) {{ direction : output; function : "state"; }} }}
"""


def write_plain_cells(folder: Path) -> Path:
    """Make ``folder`` a folder of Liberty files."""
    folder.mkdir(exist_ok=True)
    gates = "".join(_gate(name, *gate) for name, gate in _GATES.items())
    (folder / "plain.lib").write_text(f"""library (plain) {{
time_unit : "1ps"; capacitive_load_unit (1, ff);
lu_table_template (flat) {{
variable_1 : input_net_transition; variable_2 : total_output_net_capacitance;
index_1 ("1, 100"); index_2 ("1, 50, 100"); }}
{gates}{_flip_flop()}{_latch()} }}
""")
    return folder

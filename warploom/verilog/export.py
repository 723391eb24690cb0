"""A folder of Verilog that stands alone. A whole GPU comes with a bench and a C driver."""

from pathlib import Path

from warploom.arch.config import Config
from warploom.arch.errors import InputError
from warploom.external.toolchain import Progress, quiet
from warploom.verilog.bench import BENCH_FILES, SCRIPT_FILE, Script, bench_files
from warploom.verilog.c_header import DRIVER, HEADER, driver_files
from warploom.verilog.design import Design, convert
from warploom.verilog.emitter import Style
from warploom.verilog.fusesoc import core_file
from warploom.verilog.stock import convert_with_amaranth
from warploom.verilog.tops import WHOLE_GPUS, Top, find_top

_PREFIX = "warploom_"
_WAIVERS = "waivers.vlt"
_WAIVER_TEXT = f"""\
`verilator_config
// A block keeps its whole interface, and a signal its whole width, even where not all is read.
lint_off -rule UNUSEDSIGNAL -file "*{_PREFIX}*.v"
"""

_TITLE = "# A warploom GPU in Verilog-2005"
_ABOUT = {
    "chip": """\
`warploom_chip` is the top: the GPU and its DRAM controller, on one clock with a synchronous reset.
Its ports are `host__*` (AXI4-Lite), `irq`, `dram__*` and `trace__*`, which may be left open.
""",
    "gpu": """\
`warploom_gpu` is the top: the GPU as an IP core, on one clock with a synchronous reset.
Its ports are `s_axil_*` (AXI4-Lite, the registers), `m_axi_*` (AXI4, its memory) and `irq`.
""",
}
_ABOUT_BLOCK = "`{top}` is the top: {what}. The head of `{top}.v` describes it.\n"
_ABOUT_FILES = """\
`files.f` lists the Verilog, and `{top}.core` is for FuseSoC.

    verilator --lint-only {lint}-f files.f
"""
_ABOUT_BENCH = f"""
`{HEADER}` has the registers, and `{DRIVER[0]}` describes a freestanding C driver.
`bench/` has a model of the memory, and a bench that runs {{title}} and checks the result.

    iverilog {{flags}}-o bench.vvp -c files.f {" ".join(BENCH_FILES)} && vvp -N bench.vvp
"""


def exported_files(folder: Path) -> list[Path]:
    """The files of ``folder`` that `export` may write over."""
    names = [_readme_name(folder), "files.f", _WAIVERS, *BENCH_FILES, SCRIPT_FILE, HEADER, *DRIVER]
    patterns = [f"{_PREFIX}*.v", f"{_PREFIX}*.core"]
    return [*(folder / name for name in names), *(f for p in patterns for f in folder.glob(p))]


def _readme_name(folder: Path) -> str:
    """The folder may be a project with a README of its own."""
    readme, title = folder / "README.md", _TITLE.encode()
    is_theirs = readme.is_file() and not readme.read_bytes().startswith(title)
    return "README.warploom.md" if is_theirs else "README.md"


def export(
    config: Config,
    folder: Path,
    script: Script | None = None,
    progress: Progress = quiet,
    *,
    top: str = "chip",
    stock: bool = False,
    checks: bool = False,
) -> Top:
    """Write the Verilog of ``top`` and all that goes with it. Its bench runs ``script``, if any.

    With ``checks`` the Verilog keeps ``Assert`` and ``Print``. With ``stock`` it is written by
    Amaranth's own back end.
    """
    _check_folder(folder)
    progress("elaborating the GPU")
    found = find_top(config, top)
    design = _design(found, stock, checks)
    sources = design.with_files({f"{name}.v": text for name, text in design.modules.items()})
    whole_gpu = found.name in WHOLE_GPUS
    files = sources | {
        "files.f": "".join(f"{name}\n" for name in sources if not name.endswith("h")),
        _WAIVERS: _WAIVER_TEXT,
        f"{design.top}.core": core_file(design.top, sources, _WAIVERS, whole_gpu=whole_gpu),
    }
    if whole_gpu:
        script = script or Script("nothing")
        files |= bench_files(config, found.block, found.name, design.top, script)
        files |= driver_files(config)
    readme = _readme(config, found, script if whole_gpu else None, stock, checks)
    _write(folder, files | {_readme_name(folder): readme})
    return found


def _design(top: Top, stock: bool, checks: bool) -> Design:
    def ours() -> Design:
        style, dissolved = Style.EXPORT, top.dissolved
        return convert(top.block, top.name, style, _PREFIX, checks=checks, dissolved=dissolved)

    if not stock:
        return ours()
    unused = set()
    if top.name not in WHOLE_GPUS:  # A block has a clock and a reset only if it needs them.
        design = ours()
        unused = {"clk", "rst"} - set(design.blocks[design.top][0].ports)
    return convert_with_amaranth(top.block, top.name, _PREFIX, checks=checks, unused=unused)


def _readme(config: Config, top: Top, script: Script | None, stock: bool, checks: bool) -> str:
    module = _PREFIX + top.name
    what = f"the block `{top.path or top.name}`"
    if latency := getattr(top.block, "latency", None):
        what += f", with a latency of {latency} cycles"
    about = _ABOUT.get(top.name) or _ABOUT_BLOCK.format(top=module, what=what)
    about += _ABOUT_FILES.format(top=module, lint="-Wno-fatal " if stock else f"-Wall {_WAIVERS} ")
    if script:  # Yosys writes an assertion in SystemVerilog.
        flags = "-g2012 " if checks and stock else ""
        about += _ABOUT_BENCH.format(title=f'"{script.title}"', flags=flags)
    fields = "\n".join(f"    {name} = {value}" for name, value in vars(config).items())
    return f"{_TITLE}\n\n{about}\nIt was written for this configuration:\n\n{fields}\n"


def _check_folder(folder: Path) -> None:
    """Now, and not after the elaboration."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"cannot write to {folder}: {nearest} is not a folder")


def _write(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        try:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, "utf-8", "replace")
        except OSError as error:
            raise InputError(f"cannot write {folder / name}: {error.strerror}") from None

"""``warploom embed`` and ``warploom generate``."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from warploom.arch.config import Config
from warploom.arch.errors import InputError
from warploom.cli.console import ConfigOption, config_file, note, print_table, showing_progress
from warploom.files.overwriting import check_apart

if TYPE_CHECKING:
    from warploom.graph import Tensor
    from warploom.runtime import Device

Model = Annotated[str, typer.Option(help="A name on the Hugging Face hub, a folder or a file.")]
Backend = Annotated[str, typer.Option(help="rtl, or emu for the emulator.")]
Passes = Annotated[str, typer.Option(help="Fusion passes: all, none, or names with commas.")]
Tune = Annotated[bool, typer.Option("--tune", help="Measure the best schedule for each matmul.")]
Profile = Annotated[bool, typer.Option("--profile", help="Also show each node on the roofline.")]
Roofline = Annotated[Path | None, typer.Option(help="Also draw that, as PNG.")]
Bisect = Annotated[bool, typer.Option("--bisect", help="Also compare fused with unfused results.")]


@dataclass
class _Choices:
    backend: str
    config: Config
    passes: str
    tune: bool
    profile: bool
    roofline: Path | None
    bisect: bool

    def __post_init__(self) -> None:
        from warploom.files.figures import require_matplotlib
        from warploom.files.saving import check_writable
        from warploom.graph.program import PASSES, check_passes

        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", str(int(not os.isatty(2))))
        named = {"all": PASSES, "none": ()}.get(self.passes, self.passes.replace(",", " ").split())
        check_passes(named)
        self.options: dict[str, Any] = {"passes": named, "tune": self.tune}
        if (self.profile or self.roofline) and self.backend == "emu":
            raise InputError("a profile needs cycles, which the emulator does not have")
        if self.roofline:
            require_matplotlib()
            check_writable(self.roofline)

    @contextmanager
    def device(self, display: ExitStack | None = None) -> Iterator["Device"]:
        """It shows its progress, until the caller closes ``display``."""
        from warploom.runtime import Device
        from warploom.runtime.machine import open_port

        with display or ExitStack() as stack:
            listeners = [stack.enter_context(showing_progress())]
            stack.callback(listeners.clear)

            def progress(step: str) -> None:
                for listener in listeners:
                    listener(step)

            with closing(open_port(self.backend, self.config, progress)) as port:
                with Device(port, self.config) as gpu:
                    gpu.backend = self.backend
                    yield gpu

    def look_inside(self, gpu: "Device", result: "Tensor") -> tuple[list[Any], Any]:
        """The profile and the bisection's finding, as far as they are asked for."""
        from warploom.graph import Program, bisect

        nodes = []
        if self.profile or self.roofline:
            program = Program(result, **self.options)
            with gpu.measure():
                nodes = program.profile()
        return nodes, bisect(result, passes=self.options["passes"]) if self.bisect else None

    def show_inside(self, gpu: "Device", nodes: list[Any], finding: Any) -> None:  # noqa: ANN401
        from warploom.tools.profile.nodes import draw_roofline, table

        if self.profile:
            print()
            print_table(*table(nodes))
        if self.roofline:
            draw_roofline(nodes, gpu.info, self.roofline)
            note(f"wrote {self.roofline}")
        if finding:
            print(f"\nfused against unfused: {finding}")
            raise typer.Exit(int(finding.verdict == "bug"))

    @property
    def unit(self) -> str:
        return "cycles" if self.backend == "rtl" else "warp instructions"


def _by_layer(columns: Mapping[str, Sequence[Mapping[str, int]]]) -> None:
    """Each column is the mean of some runs."""
    means = [
        {layer: round(sum(run[layer] for run in runs) / len(runs)) for layer in runs[0]}
        for runs in columns.values()
    ]
    rows = [[layer, *(f"{each[layer]:,}" for each in means)] for layer in means[0]]
    rows.append(["total", *(f"{sum(each.values()):,}" for each in means)])
    print_table(["layer", *(f">{title}" for title in columns)], rows)


def embed(
    text: Annotated[str, typer.Argument(help="A sentence.")],
    out: Annotated[Path | None, typer.Option(help="Save the embedding, as .npy.")] = None,
    model: Model = "sentence-transformers/all-MiniLM-L6-v2",
    backend: Backend = "rtl",
    config: ConfigOption = "default",
    passes: Passes = "all",
    tune: Tune = False,
    profile: Profile = False,
    roofline: Roofline = None,
    bisect: Bisect = False,
) -> None:
    """Compute a sentence's embedding with a BERT model."""
    from warploom.files.arrays import write_array
    from warploom.files.saving import check_writable
    from warploom.graph import Program
    from warploom.graph.models import Embedder
    from warploom.graph.models.folders import open_model

    choices = _Choices(backend, Config.load(config), passes, tune, profile, roofline, bisect)
    if out:
        check_writable(out)
    source = open_model(model, "bert")
    inputs = {"a file of the model": source.files, **config_file(config)}
    check_apart({"--out": out, "--roofline": roofline}, inputs)
    with choices.device() as gpu:
        embedder = Embedder(gpu, source)
        if (count := len(tokens := embedder.tokens(text))) > embedder.most_tokens:
            note(f"the text has {count} tokens, and is cut to the model's {embedder.most_tokens}")
        program = Program(result := embedder.embedding(tokens), **choices.options)
        with gpu.measure() as run:
            (array,) = program.run()
        vector = array.get()
        if out:
            write_array(out, vector)
        inside = choices.look_inside(gpu, result)

    first = " ".join(f"{value:.4f}" for value in vector[:6])
    print(f"{min(count, embedder.most_tokens)} tokens give {len(vector)} numbers: {first} ...\n")
    _by_layer({choices.unit: [program.cycles]})
    if backend == "rtl":
        busy = run.counters["array_cycles"] / gpu.info.cores / run.cycles
        print(f"\n{run.counters['launches']} launches; the arrays work in {busy:.0%} of the cycles")
    if out:
        note(f"wrote {out}")
    choices.show_inside(gpu, *inside)


def generate(
    prompt: Annotated[str, typer.Argument(help="The start of a text.")],
    tokens: Annotated[int, typer.Option("--tokens", "-n", min=1, help="How many to add.")] = 8,
    model: Model = "distilbert/distilgpt2",
    backend: Backend = "rtl",
    config: ConfigOption = "default",
    passes: Passes = "all",
    tune: Tune = False,
    profile: Profile = False,
    roofline: Roofline = None,
    bisect: Bisect = False,
) -> None:
    """Continue a text with a GPT-2 or Llama model, taking the likeliest token each time."""
    from warploom.graph.models import Generator
    from warploom.graph.models.checkpoint import DECODERS
    from warploom.graph.models.decoding import Decoding
    from warploom.graph.models.folders import open_model

    choices = _Choices(backend, Config.load(config), passes, tune, profile, roofline, bisect)
    source, steps = open_model(model, *DECODERS), []
    inputs = {"a file of the model": source.files, **config_file(config)}
    check_apart({"--roofline": roofline}, inputs)
    for setting in Decoding(source).overridden:
        note(f"the model has {setting}, but this command always takes the likeliest token")
    has_own_log = not os.path.sameopenfile(1, 2)  # Else notes would break into the text.
    with choices.device(display := ExitStack()) as gpu:
        generator = Generator(gpu, source)
        ids, text, shown = generator.tokens(prompt), prompt, ""
        for step in generator.steps(ids, tokens, **choices.options):
            steps.append(step)
            text = prompt + generator._text_after(ids, [step.token for step in steps])
            whole = text.rstrip("\N{REPLACEMENT CHARACTER}")  # The next token may complete it.
            if has_own_log:
                note(f"token {len(steps)} of {tokens}: {generator.text([step.token])!r}")
            else:
                display.close()
            print(whole[len(shown) :], end="", flush=True)
            shown = max(shown, whole, key=len)
        print(text[len(shown) :], end="\n\n", flush=True)
        seen = [*ids, *(step.token for step in steps[:-1])]  # The last step again.
        last = generator.logits(gpu.asarray(seen[-1:], "int32"), len(seen) - 1)
        inside = choices.look_inside(gpu, last)

    rows = []
    for step in steps:
        cycles = sum(step.cycles.values())
        share = step.least_bytes / gpu.info.dram_bytes_per_cycle / cycles
        rows.append([repr(generator.text([step.token])), str(step.token), f"{cycles:,}"])
        rows[-1] += [f"{share:.1%}"] * (backend == "rtl")
    print_table(["token", ">id", f">{choices.unit}", ">of DRAM's peak"][: len(rows[0])], rows)
    print()
    columns = {f"prompt of {len(ids)}": steps[:1], "each later token": steps[1:]}
    _by_layer({title: [step.cycles for step in some] for title, some in columns.items() if some})
    choices.show_inside(gpu, *inside)

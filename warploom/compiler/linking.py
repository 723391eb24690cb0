"""Compile a PTX module as a whole program: find what its kernels reach, and generate all of that.

A name that the module uses but does not define is looked for in the support library.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

from warploom.arch.isa import REGISTERS, SHORT_REGISTERS
from warploom.compiler import budgets
from warploom.compiler.backend.ir import Function, Instruction, Operand, Symbol, plus
from warploom.compiler.backend.passes import Routine, generate, optimise
from warploom.compiler.data import Datum, datum_of
from warploom.compiler.ptx import syntax
from warploom.compiler.ptx.syntax import Place, Variable, refusal
from warploom.compiler.selection.functions import select
from warploom.compiler.shared_memory import SharedLayout, place_shared

#: What the names of the support library start with. No name of a program can.
SUPPORT = "__wl."


@dataclass
class Program:
    """Code and data by the linker's names. Routines come after those that they call."""

    routines: dict[str, Routine] = field(default_factory=dict)
    data: dict[str, Datum] = field(default_factory=dict)
    mentions: dict[str, dict[str, None]] = field(default_factory=dict)  # What each name refers to.
    versions: dict[str, list[Routine]] = field(default_factory=dict)  # Of each kernel.
    shared: SharedLayout = field(default_factory=lambda: SharedLayout({}, {}))
    frame_offsets: dict[str, int] = field(default_factory=dict)  # Of the local variables.

    def reached_from(self, roots: Iterable[str]) -> dict[str, None]:
        """The roots and all that they refer to, directly or not. Each comes after what it uses."""
        seen, finished = set(), {}
        path = [("", iter(roots))]
        while path:
            name = next(path[-1][1], None)
            if name is None:
                finished[path.pop()[0]] = None
            elif name not in seen:
                seen.add(name)
                path.append((name, iter(self.mentions.get(name, ()))))
        del finished[""]
        return finished

    def stack_bytes(self, routine: Routine) -> int | None:
        """The deepest stack, or None if recursion, a pointer or ``alloca`` leaves that open."""
        depths: dict[str, int | None] = {}
        for name in self.reached_from(routine.code.calls.values()):
            if name in self.routines:
                depths[name] = _depth(self.routines[name], depths)
        return _depth(routine, depths)


def _depth(routine: Routine, depths: dict[str, int | None]) -> int | None:
    below = [depths.get(callee) for callee in routine.code.calls.values()]
    if routine.frame is None or None in below:
        return None
    return routine.frame + max(filter(None, below), default=0)


def link(
    module: syntax.Module,
    library: Callable[[int], Program] | None,
    limit: int = REGISTERS,
    *,
    debug: bool = False,
    sanitized: bool = False,
) -> Program:
    """``library`` gives the support library for a number of registers. None: this module is it."""
    return _Linker(module, library, limit, debug, sanitized).run()


class _Linker:
    def __init__(
        self,
        module: syntax.Module,
        library: Callable[[int], Program] | None,
        limit: int,
        debug: bool,
        sanitized: bool,
    ) -> None:
        self.module, self.library, self.debug, self.sanitized = module, library, debug, sanitized
        defined = [each for each in module.functions.values() if each.body is not None]
        self.roots = [each for each in defined if each.is_kernel or not library]
        self.limits = {each.name: budgets.kernel_limit(each, limit) for each in self.roots}
        # Any kernel may call any function, so functions keep to what every kernel has.
        self.function_limit = min(SHORT_REGISTERS, limit, *self.limits.values())
        self.program, self.user = Program(), ""
        self.names: dict[Variable | syntax.Function, str] = {}
        self.pending: list[Variable | syntax.Function] = []
        self.selected: dict[str, Function] = {}
        self.shared: dict[str, Variable] = {}

    def symbol(self, declared: Variable | syntax.Function, place: Place) -> str:
        """The linker's name. A name that nothing defines is left for lld to complain of."""
        if isinstance(declared, syntax.Function) and declared.body is None:
            try:
                return self.support(declared.name)
            except LookupError:
                return declared.name
        if declared not in self.names:
            name = ("" if self.library else SUPPORT) + declared.name
            if name in self.program.mentions:  # Two functions have a variable of that name.
                name = f"{name}.{len(self.names)}"
            self.names[declared], self.program.mentions[name] = name, {}
            self.pending.append(declared)
        return self.mention(self.names[declared])

    def support(self, name: str) -> str:
        """Raises LookupError if the library has no such routine."""
        candidates = [name, name.removeprefix("__wl_")]
        if not self.library:
            found = next((self.module.functions.get(each) for each in candidates), None)
            if found is None or found.body is None:
                raise LookupError(name)
            return self.symbol(found, found.place)
        library = self.library(self.function_limit)
        for each in candidates:
            if SUPPORT + each in library.routines:
                self.adopt(library, SUPPORT + each)
                return self.mention(SUPPORT + each)
        raise LookupError(name)

    def adopt(self, library: Program, root: str) -> None:
        program = self.program
        for name in [] if root in program.mentions else library.reached_from([root]):
            program.mentions[name] = library.mentions[name]
            if name in library.routines:
                program.routines[name] = library.routines[name]
            else:
                program.data[name] = library.data[name]

    def mention(self, name: str) -> str:
        self.program.mentions.setdefault(self.user, {})[name] = None
        return name

    def run(self) -> Program:
        program = self.program
        kept = [each for each in self.module.variables.values() if each.space != "shared"]
        for declared in [*self.roots, *kept]:  # The host may ask for any variable.
            self.symbol(declared, declared.place)
        for declared in self.pending:  # The list grows on the way.
            self.user = self.names[declared]
            self.translate(declared)
        order = program.reached_from(program.mentions.pop("", {}))

        kernels = [name for name, function in self.selected.items() if function.is_kernel]
        reached = {kernel: program.reached_from([kernel]) for kernel in kernels}
        program.shared = place_shared(self.shared, reached, gaps=self.sanitized)
        for name in [*(n for n in order if n in self.selected and n not in reached), *kernels]:
            self.finish(self.selected.pop(name))
        return program

    def translate(self, declared: Variable | syntax.Function) -> None:
        if isinstance(declared, syntax.Function):
            selection = select(declared, self.user, self, debug=self.debug)
            self.selected[self.user] = selection.function
            local = (item for item in selection.addresses.items() if item[0].space == "local")
            self.program.frame_offsets |= {variable.name: at for variable, (_, at) in local}
        elif declared.space == "shared":
            self.shared[self.user] = declared
        elif not declared.is_external:

            def symbol(name: str) -> str:
                found = self.module.variables.get(name) or self.module.functions.get(name)
                if (found := found or self.module.inner_shared.get(name)) is None:
                    raise refusal(declared.place, f"{name} is not declared")
                return self.symbol(found, declared.place)

            self.program.data[self.user] = datum_of(declared, symbol)

    def finish(self, function: Function) -> None:
        shared = self.program.shared.addresses

        def placed(operand: Operand) -> Operand:
            if isinstance(operand, Symbol) and operand.name in shared:
                return plus(shared[operand.name], operand.offset)
            return operand

        for instruction in function.instructions() if shared else ():
            instruction.operands = [placed(operand) for operand in instruction.operands]
        optimise(function, debug=self.debug)
        if function.is_kernel and not self.debug:
            versions = budgets.versions(function, self.limits[function.name], self.clobbers)
        else:
            versions = [generate(function, self.function_limit, self.clobbers, debug=self.debug)]
        for leaner in versions[1:]:
            leaner.name = f"{function.name}.{budgets.registers_of(leaner)}"
        self.program.routines |= {routine.name: routine for routine in versions}
        if function.is_kernel:
            self.program.versions[function.name] = versions

    def clobbers(self, call: Instruction) -> Collection[int]:
        """A callee that is not finished yet, or not known, may change any register."""
        callee = self.program.routines.get(call.name)
        return callee.changes if callee else range(self.function_limit)

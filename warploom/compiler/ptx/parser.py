"""A recursive-descent parser of PTX: declarations, functions and their statements.

It knows the grammar alone. Whether an opcode exists is for instruction selection to say.
"""

import math
from dataclasses import replace

from warploom.arch.errors import CompileError
from warploom.compiler.ptx import operands
from warploom.compiler.ptx.syntax import (
    BITS,
    Function,
    Group,
    Label,
    Module,
    Name,
    Operand,
    Scope,
    Statement,
    Variable,
)
from warploom.compiler.ptx.tokens import END, Tokens, is_name, string_of

_SPACES = (".reg", ".param", ".local", ".shared", ".global", ".const")
_LINKAGES = (".visible", ".extern", ".weak", ".common")
_TUNING = (".maxntid", ".reqntid", ".minnctapersm", ".maxnctapersm", ".maxnreg")
_DATA_SIZES = {".b8": 1, ".b16": 2, ".b32": 4, ".b64": 8}


def parse(text: str, file: str, *, from_cuda: bool = False) -> Module:
    """Parse the PTX of ``file``. If it came ``from_cuda``, places are those of its ``.loc``s."""
    tokens = Tokens(text, file)
    try:
        return _Parser(tokens, from_cuda).module()
    except RecursionError:
        raise tokens.error("the PTX is nested too deeply") from None


class _Parser:
    def __init__(self, tokens: Tokens, from_cuda: bool) -> None:
        self.tokens, self.parsed, self.globals = tokens, Module(), Scope(None)
        # Clang names the files after the code that refers to them.
        self.files = {
            number: string_of(name)
            for directive, number, name in zip(*(tokens.texts[n:] for n in range(3)), strict=False)
            if directive == ".file" and from_cuda
        }

    def module(self) -> Module:
        tokens = self.tokens
        while tokens.peek() != END:
            linkage = tokens.take() if tokens.peek() in _LINKAGES else ""
            if tokens.peek() in (".entry", ".func"):
                self.function()
            elif tokens.peek() in _SPACES:
                declared = self.declaration(self.globals, is_external=linkage == ".extern")
                self.parsed.variables |= {variable.name: variable for variable in declared}
            elif tokens.accept(".section"):
                self.section()
            elif tokens.accept(".alias"):
                alias = tokens.name()
                tokens.expect(",")
                self.globals.names[alias] = self.declared_function()
            elif tokens.accept(".address_size"):
                if operands.integer(tokens) not in (32, 64):
                    raise tokens.error("an address has 32 or 64 bits")
            elif not self.remark():
                raise self.not_here("a directive")
        return self.parsed

    def declared_function(self) -> Function:
        if self.tokens.peek() not in self.parsed.functions:
            raise self.tokens.unexpected("a function")
        return self.parsed.functions[self.tokens.take()]

    def remark(self) -> bool:
        """Step over what neither declares nor computes anything, if that comes next."""
        tokens = self.tokens
        if tokens.peek() == ".loc":
            tokens.take()
            file, line, *_ = [*tokens.rest_of_line(), "", ""]
            if file in self.files and line.isdigit() and line != "0":  # 0 is no single line.
                tokens.source = self.files[file].removeprefix("./"), int(line)
        elif tokens.peek() in (".version", ".target", ".file"):
            tokens.take()
            tokens.rest_of_line()
        elif tokens.accept(".pragma"):
            while tokens.take() != ";":
                pass
        else:
            return tokens.accept(";")
        return True

    def not_here(self, wanted: str) -> Exception:
        if self.tokens.peek().startswith("."):
            return self.tokens.error(f"the PTX directive {self.tokens.peek()} is not supported")
        return self.tokens.unexpected(wanted)

    def function(self) -> None:
        tokens, scope = self.tokens, Scope(self.globals)
        tokens.source, first_line = None, tokens.line
        is_kernel = tokens.take() == ".entry"
        results = self.parameters(scope)
        name = tokens.name()
        function = self.parsed.functions.setdefault(name, Function(name, is_kernel, tokens.place))
        self.globals.names[name] = function
        parameters = self.parameters(scope)
        while tokens.peek() not in ("{", ";"):
            if tokens.peek() in _TUNING:
                function.tuning[tokens.peek()[1:]] = numbers = []
                tokens.take()
                while not numbers or tokens.accept(","):
                    numbers.append(operands.integer(tokens))
            elif not tokens.accept(".noreturn") and not self.remark():
                raise self.not_here("'{'")
        if tokens.accept(";"):
            return
        if function.body is not None:
            raise tokens.error(f"{name} is defined twice")
        function.results, function.parameters, function.body = results, parameters, []
        self.block(scope, function.body)
        function.lines = range(first_line, tokens.lines[tokens.position - 1] + 1)
        statements = (each for each in function.body if isinstance(each, Statement))
        function.place = next((each.place for each in statements), function.place)

    def parameters(self, scope: Scope) -> list[Variable]:
        tokens, found = self.tokens, []
        if tokens.accept("("):
            while not tokens.accept(")"):
                if found:
                    tokens.expect(",")
                found.append(self.declarator(scope, *self.qualifiers()))
        return found

    def block(self, outer: Scope, body: list[Statement | Label]) -> None:
        tokens, scope = self.tokens, Scope(outer)
        tokens.expect("{")
        while not tokens.accept("}"):
            token = tokens.peek()
            if tokens.peek(1) == ":" and is_name(token):
                self.label(scope, body)
            elif is_name(token) or token in ("@", ".insn"):
                body.append(self.statement(scope))
            elif token == "{":
                self.block(scope, body)
            elif token in _SPACES or token in _LINKAGES:
                linkage = tokens.take() if token in _LINKAGES else ""
                declared = self.declaration(scope, is_external=linkage == ".extern")
                self.parsed.inner_shared |= {v.name: v for v in declared if v.space == "shared"}
            elif not self.remark():
                raise self.not_here("an instruction")

    def label(self, scope: Scope, body: list[Statement | Label]) -> None:
        tokens = self.tokens
        label = Label(tokens.take())
        if label.name in scope.names:
            raise tokens.error(f"the label {label.name} is defined twice")
        scope.names[label.name] = label
        tokens.expect(":")
        if tokens.accept(".branchtargets"):
            label.targets = [tokens.name()]
            while tokens.accept(","):
                label.targets.append(tokens.name())
        elif tokens.peek() in (".callprototype", ".calltargets"):
            while tokens.take() != ";":  # The arguments of the call say as much.
                pass
        else:
            body.append(label)

    def statement(self, scope: Scope) -> Statement:
        tokens, guard = self.tokens, None
        place, line = tokens.place, tokens.line
        if tokens.accept("@"):
            negated = tokens.accept("!")
            guard = Name(tokens.name(), negated=negated)
        opcode = tokens.take()
        while tokens.peek().startswith("."):
            opcode += tokens.take()
        if opcode == ".insn":  # A RISC-V instruction by its fields. Its format joins the opcode.
            opcode += "." + tokens.name()
        listed: list[Operand] = []
        try:
            while not tokens.accept(";"):
                if listed and not tokens.accept(","):
                    raise tokens.unexpected("',' or ';'")
                listed.append(operands.operand(tokens))
        except CompileError as error:  # Newer instructions have kinds of operands of their own.
            raise CompileError(f"{error}, in {opcode}") from None
        return Statement(opcode, listed, guard, scope, place, line)

    def declaration(self, scope: Scope, *, is_external: bool) -> list[Variable]:
        pattern, width = self.qualifiers()
        pattern.is_external = is_external
        declared = [self.declarator(scope, pattern, width)]
        while self.tokens.accept(","):
            declared.append(self.declarator(scope, pattern, width))
        self.tokens.expect(";")
        return declared

    def qualifiers(self) -> tuple[Variable, int]:
        """What the variables of a declaration have in common, and the length of their vectors."""
        tokens, width = self.tokens, 1
        if tokens.peek() not in _SPACES:
            raise self.not_here("a state space")
        pattern = Variable("", tokens.take()[1:], "", tokens.place)
        while (token := tokens.peek()).startswith("."):
            if token[1:] in BITS:
                pattern.type = tokens.take()[1:]
            elif token in (".v2", ".v4"):
                width = int(tokens.take()[2])
            elif tokens.accept(".align"):
                alignment = operands.integer(tokens)
                if alignment < 1 or alignment & alignment - 1:
                    raise tokens.error(f"an alignment is a power of two, not {alignment}")
                # After .ptr it is that of what the pointer points to.
                pattern.alignment = pattern.alignment if pattern.is_pointer else alignment
            elif tokens.accept(".attribute"):
                while tokens.take() != ")":
                    pass
            elif token == ".ptr" or (pattern.is_pointer and token in _SPACES):
                pattern.is_pointer = bool(tokens.take())
            else:
                raise self.not_here("a type")
        if not pattern.type:
            raise tokens.unexpected("a type")
        pattern.alignment = max(pattern.alignment, pattern.size * width)
        return pattern, width

    def declarator(self, scope: Scope, pattern: Variable, width: int) -> Variable:
        tokens = self.tokens
        variable = replace(pattern, name=tokens.name())
        if tokens.accept("<"):
            variable.count = operands.integer(tokens)
            tokens.expect(">")
            scope.ranges[variable.name] = variable
            return variable
        if variable.space == "reg" and width > 1:
            elements = [f"{variable.name}.{axis}" for axis in "xyzw"[:width]]
            scope.names |= {name: replace(variable, name=name) for name in elements}
            scope.names[variable.name] = Group(tuple(map(Name, elements)))
            return variable
        sides = []
        while tokens.accept("["):
            sides.append(0 if tokens.peek() == "]" else operands.integer(tokens))
            tokens.expect("]")
        sides += [width] * (width > 1)
        if tokens.accept("="):
            rows = [math.prod(sides[n:]) for n in range(1, len(sides))]
            variable.initial = operands.initialiser(tokens, rows)
        variable.is_array, variable.count = bool(sides), math.prod(sides) or len(variable.initial)
        if not 0 <= len(variable.initial) <= variable.count:
            raise tokens.error(f"{variable.name} has more initial values than elements")
        scope.names[variable.name] = variable
        return variable

    def section(self) -> None:
        tokens = self.tokens
        content = self.parsed.sections.setdefault(tokens.take(), [])
        tokens.expect("{")
        while not tokens.accept("}"):
            if size := _DATA_SIZES.get(tokens.peek()):
                tokens.take()
                content += [(size, datum) for datum in "".join(tokens.rest_of_line()).split(",")]
            else:
                content.append(Label(tokens.name()))
                tokens.expect(":")

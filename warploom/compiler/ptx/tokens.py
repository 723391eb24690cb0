"""The lexer: PTX text as a stream of tokens, each with its line."""

import os
import re

from warploom.arch.errors import CompileError
from warploom.compiler.ptx.syntax import Place, refusal

_TOKEN = re.compile(
    r"""
      [%$A-Za-z_][\w$]*(?:\.[\w$]+(?:::\w+)*)*              # A name, or an opcode.
    | (?:[0-9]+\.[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)? | [0-9]+[eE][-+]?[0-9]+ | [0-9]\w*
    | \.\w+                                                 # A directive.
    | "(?:\\.|[^"\\\n])*"
    | //[^\n]* | /\*(?s:.*?)\*/
    | << | >> | [^\s] | \n
    """,
    re.VERBOSE | re.ASCII,
)
#: Clang puts this after the text of an ``asm``, which ends the last statement in it.
_END_OF_ASM = "// end inline asm"
END = ""


class Tokens:
    """A cursor over the tokens of ``text``. After the last one it shows END."""

    def __init__(self, text: str, file: str) -> None:
        self.file, self.position = file, 0
        self.texts: list[str] = []
        self.lines: list[int] = []
        line = 1
        for token in _TOKEN.findall(text):
            if token == "\n" or (token[:2] in ("//", "/*") and token != _END_OF_ASM):
                line += token.count("\n")
            else:
                self.texts.append(";" if token == _END_OF_ASM else token)
                self.lines.append(line)
        self.texts += [END, END]
        self.lines += [line, line]
        self.source: Place | None = None
        """The line of CUDA that the text at the cursor came from, if that is what errors cite."""

    @property
    def line(self) -> int:
        """That of the next token, in the PTX."""
        return self.lines[self.position]

    @property
    def place(self) -> Place:
        """Where the next token is."""
        return self.source or (self.file, self.line)

    def peek(self, ahead: int = 0) -> str:
        """The next token, or the one after it."""
        return self.texts[self.position + ahead]

    def take(self) -> str:
        """Step over the next token, and return it."""
        token = self.texts[self.position]
        if token == END:
            raise self.error("the PTX ends too early")
        self.position += 1
        return token

    def accept(self, token: str) -> bool:
        """Step over the next token if it is this one."""
        found = self.texts[self.position] == token
        self.position += found
        return found

    def expect(self, token: str) -> None:
        """Step over the next token, which has to be this one."""
        if not self.accept(token):
            raise self.unexpected(repr(token))

    def name(self) -> str:
        """Step over the next token, which has to be a name."""
        if not is_name(self.peek()):
            raise self.unexpected("a name")
        return self.take()

    def rest_of_line(self) -> list[str]:
        """Step over what follows the previous token on its line."""
        start, line = self.position, self.lines[self.position - 1]
        while self.lines[self.position] == line and self.peek() != END:
            self.position += 1
        return self.texts[start : self.position]

    def unexpected(self, wanted: str) -> CompileError:
        """The error for a next token that is not ``wanted``."""
        found = repr(self.peek()) if self.peek() != END else "its end"
        return self.error(f"expected {wanted} in PTX, found {found}")

    def error(self, cause: str) -> CompileError:
        """An error at the next token."""
        return refusal(self.place, cause)


def is_name(token: str) -> bool:
    """Whether a token is a name or an opcode."""
    return token[:1].isalpha() or token[:1] in ("_", "$") or (token[:1] == "%" and token != "%")


def string_of(token: str) -> str:
    """The text of a string token. Clang writes bytes beyond ASCII as octal escapes."""
    return os.fsdecode(os.fsencode(token[1:-1]).decode("unicode_escape").encode("latin-1"))

"""SentencePiece's byte-pair tokenizer, from the pieces and scores that a GGUF file keeps of it.

The ``tokenizers`` package ranks pairs, where this ranks the pieces that they make, so it cannot
break ties as llama.cpp does.
"""

import heapq
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from warploom.arch.errors import InputError

_SPACE = "\N{LOWER ONE EIGHTH BLOCK}"
_BYTE = re.compile(r"<0x([0-9A-F]{2})>")


class Encoding(NamedTuple):
    """As the ``tokenizers`` package gives it."""

    ids: list[int]


class SentencePieces:
    """Offers what the models use of a tokenizer of the ``tokenizers`` package.

    Args:
        pieces: The text of each token.
        scores: Of two pieces that could be made, that with the higher score is made first.
        silent: The tokens that are found in a text before all else, and whether each says nothing.
        adds_space: Whether a space is put before the text, and after each such token.
    """

    def __init__(
        self,
        pieces: Sequence[str],
        scores: Sequence[float],
        silent: Mapping[int, bool],
        adds_space: bool,
    ) -> None:
        self._pieces, self._silent, self._adds_space = pieces, silent, adds_space
        self._ids = {piece: n for n, piece in enumerate(pieces)}
        self._scores = dict(zip(pieces, scores, strict=True))
        whole = sorted(filter(None, (pieces[n] for n in silent)), key=len, reverse=True)
        self._whole = re.compile(f"({'|'.join(map(re.escape, whole)) or '(?!)'})")

    def encode(self, text: str) -> Encoding:
        """The tokens of a text, without marks."""
        ids = []
        for n, part in enumerate(self._whole.split(text)):
            if n % 2:
                ids.append(self._ids[part])
            elif part:
                for piece in self._merged((" " * self._adds_space + part).replace(" ", _SPACE)):
                    ids += [self._ids[piece]] if piece in self._ids else self._bytes(piece)
        return Encoding(ids)

    def decode(self, ids: Iterable[int], skip_special_tokens: bool) -> str:
        """What some tokens say, less the space that `encode` would put first."""
        text = b""
        for piece in (
            self._pieces[n] for n in ids if not (skip_special_tokens and self._silent.get(n))
        ):
            byte = _BYTE.fullmatch(piece)
            text += bytes.fromhex(byte[1]) if byte else piece.replace(_SPACE, " ").encode()
        return text.decode(errors="replace").removeprefix(" " * self._adds_space)

    def _bytes(self, character: str) -> list[int]:
        try:
            return [self._ids[f"<0x{byte:02X}>"] for byte in character.encode()]
        except KeyError:
            raise InputError(f"the model has no token for the character {character!r}") from None

    def _merged(self, text: str) -> Iterator[str]:
        """Start from characters, and keep joining the neighbours that make the best piece."""
        ends = {n: n + 1 for n in range(len(text))}  # Of the piece that starts there.
        starts = {n + 1: n for n in range(len(text))}  # Of the piece that ends there.
        offers: list[tuple[float, int, int, int]] = []

        def offer(middle: int) -> None:
            if middle in starts and middle in ends:
                start, end = starts[middle], ends[middle]
                if (score := self._scores.get(text[start:end])) is not None:
                    heapq.heappush(offers, (-score, start, middle, end))

        for middle in range(len(text)):
            offer(middle)
        while offers:
            _, start, middle, end = heapq.heappop(offers)
            if ends.get(start) == middle and ends.get(middle) == end:
                del starts[middle], ends[middle]
                ends[start], starts[end] = end, start
                offer(start)
                offer(end)
        return (text[start:end] for start, end in ends.items())

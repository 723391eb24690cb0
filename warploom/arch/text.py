"""The one place where the bytes of a user's file become text."""

import webencodings


def decode(raw: bytes) -> str:
    """UTF-8, unless a byte order mark says UTF-16. A byte that is no character becomes U+FFFD."""
    return webencodings.decode(raw, webencodings.UTF8)[0]

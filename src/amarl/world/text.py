"""A file's lines and words, one at a time. A list of them all can take fifty times the file's size."""

import io
import re
from collections.abc import Iterator


def lines_of(text: str) -> Iterator[tuple[int, str]]:
    """Those that are not blank, each with its number and without the spaces around it."""
    numbered = enumerate(io.StringIO(text, newline=None), start=1)
    return ((number, stripped) for number, line in numbered if (stripped := line.strip()))


def words_of(text: str) -> Iterator[tuple[int, str]]:
    """Each with the number of its line."""
    return ((number, word[0]) for number, line in lines_of(text) for word in re.finditer(r"\S+", line))

"""Rows of text as a table."""

from collections.abc import Mapping
from collections.abc import Sequence

NOTHING = "-"


def markdown_table(rows: Sequence[Mapping[str, str]]) -> str:
    """A table that reads as well in a terminal: names to the left, figures to the right."""
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    cells = [headings, *([row.get(heading, NOTHING) for heading in headings] for row in rows)]
    first, *widths = (max(3, *map(len, column)) for column in zip(*cells, strict=True))
    lines = [[name.ljust(first), *map(str.rjust, figures, widths)] for name, *figures in cells]
    lines.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in widths)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)

"""Text laid out for a terminal."""

from collections.abc import Sequence

from tabulate import tabulate
from wcwidth import wcswidth, wrap

from auditor.util.words import printable

WIDTH = 100


def paragraph(text: str, label: str = "", indent: int = 0) -> list[str]:
    margin = " " * max(indent, len(label))
    lines = wrap(printable(text), WIDTH - len(margin), break_on_hyphens=False)
    return [
        (margin if number else label.ljust(len(margin))) + line for number, line in enumerate(lines)
    ]


def with_command(text: str, indent: int = 0) -> list[str]:
    """A paragraph. A command in backticks at its end gets a line of its own, to be copied whole."""
    if not text.endswith("`") or text.count("`") % 2:
        return paragraph(text, indent=indent)
    words, _, command = text[:-1].rpartition("`")
    return [*paragraph(words, indent=indent), " " * (indent + 2) + printable(command)]


def fits(rows: Sequence[Sequence[str]], indent: int = 0) -> bool:
    """Whether `columns` would wrap no cell."""
    widths = [max(map(wcswidth, map(printable, column))) for column in zip(*rows, strict=True)]
    return _fit([max(1, width) for width in widths], indent)


def _fit(widths: Sequence[int], indent: int) -> bool:
    return sum(widths) + 2 * (len(widths) - 1) <= WIDTH - indent


def columns(rows: Sequence[Sequence[str]], indent: int = 0) -> list[str]:
    """Aligned rows. The widest columns wrap, so that nothing is cut off."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(1, *map(wcswidth, column)) for column in zip(*cells, strict=True)]
    widths = [min(width, WIDTH) for width in widths]
    while not _fit(widths, indent):
        widths[widths.index(max(widths))] -= 1
    fitted = [
        ["\n".join(wrap(cell, width)) for cell, width in zip(row, widths, strict=True)]
        for row in cells
    ]
    table = tabulate(fitted, tablefmt="plain", disable_numparse=True)
    return [" " * indent + line.rstrip() for line in table.splitlines()]

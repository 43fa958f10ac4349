"""Tables that read well in a terminal and paste into the docs."""

from collections.abc import Sequence

from tabulate import tabulate


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the heading."""
    cells = [[cell.replace("|", "\\|") for cell in row] for row in rows]
    return tabulate(cells, "firstrow", "github", disable_numparse=True)

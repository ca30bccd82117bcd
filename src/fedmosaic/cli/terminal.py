"""Text for a person. Names come from files, so nothing reaches the terminal but through `printable`."""

import json
import logging
import sys
from collections.abc import Sequence
from functools import partial

import click

from fedmosaic import percentages

percent = partial(percentages.percent, places=2, missing="-")


def printable(text: str) -> str:
    """Control characters are spelled out, so that they can neither steer the terminal nor start a line."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def say(*lines: str, err: bool = False) -> None:
    click.echo("\n".join(map(printable, lines)), err=err)


def say_json(result: object) -> None:
    """As ASCII, which escapes every control character."""
    click.echo(json.dumps(result, indent=2))


def table(*rows: Sequence[object], words: int = 1) -> list[str]:
    """Lines of aligned cells: the first `words` columns to the left, and figures to the right."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(
            cell.ljust(widths[place]) if place < words else cell.rjust(widths[place])
            for place, cell in enumerate(row)
        ).rstrip()
        for row in cells
    ]


class Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        tqdm.write(printable(record.getMessage()), sys.stderr)  # above any progress bar

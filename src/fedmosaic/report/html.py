"""What every page shares: escaping, the style sheet, and how figures are written."""

import base64
import hashlib
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from fedmosaic.percentages import MISSING, percent
from fedmosaic.plurals import counted


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("fedmosaic.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    style = files("fedmosaic.report").joinpath("templates/style.css").read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    environment.globals.update(style=Markup(style), style_digest=digest)
    environment.filters.update(percent=percent, score=score, size=size, counted=counted, number="{:,}".format)
    return environment


def score(value: float | None) -> str:
    return MISSING if value is None else f"{value:.3f}"


def size(count: int) -> str:
    for unit, scale in ("GB", 10**9), ("MB", 10**6), ("kB", 10**3):
        if count >= scale:
            return f"{count / scale:.1f} {unit}"
    return f"{count} B"

"""A page is one response. Its style and its script are inline, and the only ones that its policy admits."""

import base64
import hashlib
from datetime import datetime
from functools import cache
from importlib.resources import files
from typing import Any

from fastapi import Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from fedmosaic.percentages import MISSING
from fedmosaic.report.html import templates

_PACKAGE = "fedmosaic.aggregator.console"


@cache
def _asset(name: str) -> tuple[Markup, str]:
    text = files(_PACKAGE).joinpath("templates", name).read_text(encoding="utf-8")
    return Markup(text), f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(_PACKAGE),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(style=_asset("style.css")[0], script=_asset("live.js")[0], missing=MISSING)
    environment.filters.update(templates().filters, moment=_moment, epsilon=_epsilon)
    return environment


def page(template: str, status: int = 200, **values: Any) -> Response:
    policy = (
        f"default-src 'none'; style-src {_asset('style.css')[1]}; script-src {_asset('live.js')[1]}; "
        "connect-src 'self'; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    )
    headers = {"Content-Security-Policy": policy, "Referrer-Policy": "same-origin"}
    return HTMLResponse(_environment().get_template(f"{template}.html").render(values), status, headers)


def go_to(path: str) -> Response:
    return RedirectResponse(path, 303)


def _moment(time: datetime | None) -> str:
    return f"{time:%Y-%m-%d %H:%M}" if time else MISSING


def _epsilon(value: float | None) -> str:
    return MISSING if value is None else f"{value:.3g}"

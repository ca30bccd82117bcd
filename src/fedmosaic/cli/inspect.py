from pathlib import Path
from typing import TYPE_CHECKING

import click

from fedmosaic.cli.flags import json_flag
from fedmosaic.cli.terminal import say, say_json, table
from fedmosaic.plurals import counted, listed

if TYPE_CHECKING:
    from fedmosaic.report.inspection import ColumnView, ModelView, SummariesView

_CATEGORIES_SHOWN = 6


@click.command()
@click.argument("path")
@json_flag
def inspect(path: str, as_json: bool) -> None:
    """Show what a model or a site's summary holds.

    PATH is a model, a registry or the folder that train wrote; or its summaries folder, a file in that, or a
    pipeline's Summaries artifact.
    """
    from fedmosaic.report.inspection import ModelView, inspect_path, model_view
    from fedmosaic.serving.following import load_model
    from fedmosaic.serving.registry import is_registry

    view: ModelView | SummariesView
    if is_registry(path):
        model = load_model(path)
        view = model_view(model, len(model.pack()))
    else:
        view = inspect_path(Path(path))
    if as_json:
        say_json(view.model_dump(mode="json"))
    else:
        say(*(_model_lines(view) if isinstance(view, ModelView) else _summaries_lines(view)))


def _model_lines(view: "ModelView") -> list[str]:
    attacks = [name for name in view.classes if name not in view.benign]
    classes = [
        ("Label", view.label),
        ("Benign", ", ".join(view.benign) or "none"),
        ("Attacks", ", ".join(attacks) or "none"),
    ]
    return [
        f"A model trained with {view.method}, {view.bytes:,} bytes.",
        "",
        *table(
            *(classes if view.label else [("Label", "none: a baseline that only flags unfamiliar traffic")]),
            ("Unfamiliar", "never" if view.threshold is None else f"below log density {view.threshold:.4g}"),
            *view.facts.items(),
            words=2,
        ),
        "",
        *table(
            ("Column", "Importance", "Values"),
            *((column.name, f"{column.importance:10.1%}", _values(column)) for column in view.columns),
            words=3,
        ),
    ]


def _values(column: "ColumnView") -> str:
    if column.categories is None:
        return f"numbers, in {counted(len(column.edges or ()) + 1, 'bin')}"
    return listed(column.categories, _CATEGORIES_SHOWN)


def _summaries_lines(view: "SummariesView") -> list[str]:
    lines = [f"What {counted(len(view.sites), 'site')} sent in the local fit ({view.task})."]
    for name, site in view.sites.items():
        rows = ", ".join(f"{of_class} {count:,}" for of_class, count in site.class_rows.items())
        lines += [
            "",
            *table(("Site", name), ("Labelled rows", rows or "none"), *site.facts.items(), words=2),
            "",
            *table(("Field", "Values"), *((field, f"{count:,}") for field, count in site.fields.items())),
        ]
    return lines

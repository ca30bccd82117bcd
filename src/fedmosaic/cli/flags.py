"""A flag for each field of `Job`.

Importing `Job` would take most of the time allowed for help, so its descriptions and defaults are repeated
here, and a test keeps them equal.
"""

from collections.abc import Callable, Mapping
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from fedmosaic.job import Job

F = TypeVar("F", bound=Callable[..., Any])


def _time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"{text!r} is no ISO date or time. Write 2026-03-01 or 2026-03-01T14:30.") from None


def _name(text: str) -> str:
    """A script's unset variable must not turn a detector into a baseline."""
    if not text.strip():
        raise ValueError("it is empty. Name a column, or leave the flag out.")
    return text


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _setting(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise ValueError(f"{text!r} has no value. Write KEY=VALUE, such as refine=0.")
    return key.strip(), value.strip()


def _flag(spelling: str, help: str, default: object = None, **more: Any) -> tuple[str, dict[str, Any]]:
    """The default is only shown: a flag that is not given must not override a job file."""
    name, _, metavar = spelling.partition(" ")
    shown = "" if default is None else f"  [default: {default}]"
    return name, {"help": help + shown, "metavar": metavar or None, **more}


_FLAGS = {
    "label": _flag(
        "--label COL",
        "The column that names each row's class. Without it, mosaic trains a baseline.",
        type=_name,
    ),
    "normal": _flag(
        "--normal CLASS", "The benign classes. Default: a class spelled normal or benign.", multiple=True
    ),
    "classes": _flag(
        "--class CLASS", "The classes to learn. Default: all that the sites hold.", multiple=True
    ),
    "drop": _flag("--drop COL", "Columns to leave out.", multiple=True),
    "keep": _flag(
        "--keep COL", "Columns to use even if they look like ids, times or the label.", multiple=True
    ),
    "schema_file": _flag(
        "--schema FILE", "A declared schema, or the schema.json of an earlier job, instead of inferring one."
    ),
    "public": _flag("--public FILE", "For pate, a file of rows that are no secret. It needs no labels."),
    "method": _flag(
        "--method NAME", "How to train: mosaic, emmc, pate, fedavg or another that is installed.", "mosaic"
    ),
    "settings": _flag("--set KEY=VALUE", "The method's own settings.", multiple=True, type=_setting),
    "holdout": _flag(
        "--holdout SHARE",
        "The share of rows held out to evaluate on. 0 trains on every row.",
        0.2,
        type=float,
    ),
    "seed": _flag(
        "--seed N", "The same seed and rows give the same model, but for privacy noise.", 0, type=int
    ),
    "balance": _flag(
        "--balance",
        "How to even out the classes while fitting: none, cap or weights.",
        "none",
        type=click.Choice(["none", "cap", "weights"]),
    ),
    "cap": _flag("--cap ROWS", "With balance=cap, the rows of each class that a site keeps.", 1000, type=int),
    "drift": _flag(
        "--drift",
        "What to do if a site's latest rows differ from its earlier ones.",
        "report",
        type=click.Choice(["report", "stop", "off"]),
    ),
    "alpha": _flag("--alpha P", "The drift test's chance of a false alarm.", 0.05, type=float),
    "unfamiliar_rate": _flag(
        "--unfamiliar-rate SHARE",
        "The share of benign rows that may be called unfamiliar.",
        0.007,
        type=float,
    ),
    "epsilon": _flag(
        "--epsilon E",
        "Train with differential privacy: the most that all a site sends may tell of one row.",
        type=float,
    ),
    "delta": _flag("--delta D", "With epsilon, the chance that its bound fails.", 1e-5, type=float),
    "registry": _flag(
        "--registry URL",
        "A folder, s3:// URL or connection file. A model that passes the gate goes live there.",
    ),
    "min_macro_f1": _flag(
        "--min-macro-f1 F1", "The gate: the lowest macro-F1 that may be promoted.", 0, type=float
    ),
    "max_false_alarms": _flag(
        "--max-false-alarms SHARE",
        "The gate: the highest false alarm rate that may be promoted.",
        0.05,
        type=float,
    ),
    "aggregator": _flag(
        "--aggregator FILE",
        "An aggregator's connection file, to train on its sites instead of files.",
    ),
    "dataset": _flag(
        "--dataset NAME",
        "Which of its named data sets each of an aggregator's sites reads.",
    ),
    "quorum": _flag("--quorum N", "How many of an aggregator's sites must answer. Default: all.", type=int),
    "deadline": _flag(
        "--deadline SECONDS", "Seconds that an aggregator's sites have for each exchange.", 600, type=float
    ),
    "run_id": _flag(
        "--run-id ID",
        "Names this run at an aggregator. A job with the same id resumes it.",
    ),
    "columns": _flag(
        "--columns A,B,C", "Column names, in order, for files that have no header.", type=_names
    ),
    "log_type": _flag(
        "--log-type TYPE", "The Zeek log or EVE event type to read. Default: conn for Zeek, alert for EVE."
    ),
    "since": _flag("--since TIME", "Read rows from this time on (UTC unless it says).", type=_time),
    "until": _flag("--until TIME", "Read rows before this time (UTC unless it says).", type=_time),
}

EVERY_FIELD = tuple(_FLAGS)
READING = ("columns", "log_type", "since", "until")

job_file_flag = click.option(
    "--job", "job_file", metavar="FILE", help="A YAML or JSON job file. Flags override it."
)
json_flag = click.option(
    "--json", "as_json", is_flag=True, help="Print the result as JSON, and nothing else."
)

site_flag = click.option(
    "--site", "named", multiple=True, metavar="NAME", help="An aggregator's site. Default: all. Repeatable."
)

model_argument = click.argument("model")
"""A model file, the folder that `train` wrote, or a registry. It stays text, since it may be a URL."""


def job_flags(*fields: str, **reworded: str) -> Callable[[F], F]:
    """Give a command the flags of these fields. A keyword gives one of them other help."""

    def decorate(command: F) -> F:
        for field in reversed(fields):
            name, attributes = _FLAGS[field]
            help = reworded.get(field, attributes["help"]) + (
                " Repeatable." if "multiple" in attributes else ""
            )
            attributes = attributes | {"help": help}
            command = click.option(name, field, **attributes)(command)
        return command

    return decorate


def rehearsal_flags(command: F) -> F:
    """For a job that is run on one site's files: `data`, `policy`, `job_file` and the job's fields."""
    fields = ["label", "normal", "classes", "drop", "keep", "schema_file", "method", "settings", "holdout"]
    fields += ["seed", "balance", "cap", "dataset", "epsilon", "delta", "public", *READING]
    for decorate in (
        job_flags(*fields, dataset="Which data set the job reads."),
        job_file_flag,
        click.option(
            "--policy", type=Path, metavar="FILE", help="The site's policy. Default: the built-in one."
        ),
        click.option(
            "--data", required=True, multiple=True, metavar="[NAME=]PATH", help="As for `site`. Repeatable."
        ),
    ):
        command = decorate(command)
    return command


def layout_flags(command: F) -> F:
    """For dealing one file out to sites: `layout`, `sites` and `concentration`."""
    for decorate in (
        click.option(
            "--concentration",
            default=0.5,
            show_default=True,
            help="With dirichlet, lower makes sites more unlike.",
        ),
        click.option(
            "--sites", type=int, metavar="N", help="With dirichlet, the number of sites.  [default: 5]"
        ),
        click.option(
            "--layout",
            type=click.Choice(["star", "ring", "full", "dirichlet"]),
            default="star",
            show_default=True,
            help="Which classes each site gets.",
        ),
    ):
        command = decorate(command)
    return command


def given(flags: Mapping[str, Any]) -> dict[str, Any]:
    """The fields that the command line sets."""
    fields = {name: value for name, value in flags.items() if value not in (None, ())}
    return fields | ({"settings": dict(fields["settings"])} if "settings" in fields else {})


def job_at_sites(job_file: str | None, named: tuple[str, ...], flags: Mapping[str, Any]) -> "Job":
    """The job of a command that takes SITE arguments, or an aggregator and `site_flag`."""
    from fedmosaic.job import Job

    fields = given({**flags, "sites": named or flags["sites"]})
    job = Job.from_file(job_file, fields) if job_file else Job.of(fields)
    if named and not job.aggregator:
        raise click.UsageError("--site names an aggregator's site. Add --aggregator, or name files instead.")
    if job.aggregator and flags["sites"]:
        raise click.UsageError("An aggregator's sites read their own files. Choose among them with --site.")
    if not job.sites and not job.aggregator:
        raise click.UsageError("Name a file or a folder for each site, here or under 'sites' in a job file.")
    return job


def check_page(out: Path) -> None:
    """A slip of the hand must not put a page in the place of a file of rows."""
    if out.suffix.lower() not in (".html", ".htm"):
        raise click.UsageError(f"{out} is no HTML file. Give --out a name that ends in .html.")

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fedmosaic.cli.flags import EVERY_FIELD, job_at_sites, job_file_flag, job_flags, json_flag, site_flag
from fedmosaic.cli.scorecard import scorecard_lines
from fedmosaic.cli.terminal import say, say_json
from fedmosaic.plurals import counted

if TYPE_CHECKING:
    from fedmosaic.federation.interface import Federation
    from fedmosaic.job import Job
    from fedmosaic.serving.endings import Ending
    from fedmosaic.serving.gate import Verdict
    from fedmosaic.steps.metrics import Metrics
    from fedmosaic.steps.run import Result


@click.command()
@click.argument("sites", nargs=-1, metavar="[SITE]...")
@click.option("--out", required=True, type=Path, metavar="DIR", help="Where the model and its report go.")
@job_file_flag
@job_flags(*EVERY_FIELD)
@site_flag
@click.option("--if-drift", is_flag=True, help="Train only if recent rows differ from the promoted model's.")
@click.option("--window-hours", type=float, metavar="N", help="With --if-drift, how far back is recent.")
@json_flag
def train(
    out: Path,
    job_file: str | None,
    named: tuple[str, ...],
    if_drift: bool,
    window_hours: float | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Train a detector across sites.

    Each SITE is a file or a folder: CSV, Parquet, JSON lines, or Zeek or Suricata logs.

    \b
    Example:
      fedmosaic train north.csv south.csv --label attack --out detector
    """
    job = job_at_sites(job_file, named, flags)
    if window_hours is not None and not if_drift:
        raise click.UsageError("--window-hours is for --if-drift. Add that, or choose rows with --since.")

    from fedmosaic.federation.session import finish
    from fedmosaic.report.output import check_output, write_output
    from fedmosaic.report.unfinished import checkpointed, resumable
    from fedmosaic.serving.endings import reporting
    from fedmosaic.steps.run import federation_for, run

    check_output(out, job)
    if job.registry:
        from fedmosaic.serving.registry import Registry

        Registry(job.registry).prepare()
    with resumable(job, out) as job, reporting(job, federation := federation_for(job)) as ending:
        if if_drift and not _must_retrain(job, federation, window_hours or 0, ending, as_json):
            finish(federation)
            return
        with checkpointed(job, out) as checkpoint:
            result = run(job, federation, checkpoint)
            # Before the gate, so that a registry out of reach does not cost the model.
            write_output(result, out)
        verdict = _gate(job, federation, result, out) if job.registry else None
        ending.trained(result.metrics, verdict)
        finish(federation)
    if as_json:
        gate = {"gate": verdict.model_dump(mode="json")} if verdict else {}
        say_json(result.metrics.model_dump(mode="json") | gate)
    else:
        say(*summary_lines(result.metrics, out), *(_verdict_lines(verdict, job) if verdict else []))


def _must_retrain(
    job: "Job", federation: "Federation", window_hours: float, ending: "Ending", as_json: bool
) -> bool:
    from fedmosaic.serving.retraining import need_to_retrain

    ending.checked(need := need_to_retrain(job, federation, window_hours))
    if need.retrain:
        say(need.reason, err=True)
    elif as_json:
        say_json(need.model_dump(mode="json"))
    else:
        say(f"{need.reason} Nothing was trained.")
    return need.retrain


def _gate(job: "Job", federation: "Federation", result: "Result", out: Path) -> "Verdict":
    from fedmosaic.files import write_whole
    from fedmosaic.report.page import render
    from fedmosaic.serving.gate import pass_gate

    verdict = pass_gate(job, federation, result.model, result.metrics)
    write_whole(out / "report.html", render(result.metrics, verdict.lines()))
    return verdict


def _verdict_lines(verdict: "Verdict", job: "Job") -> list[str]:
    command = shlex.join(["fedmosaic", "registry", "promote", str(job.registry), str(verdict.version)])
    return [
        "",
        *verdict.lines(),
        *([f"To serve it: {command}"] if verdict.outcome == "held" and "app" not in job.settings else []),
    ]


def _guarantee(metrics: "Metrics") -> str:
    noise = max(metrics.evaluation.noise or [0]) if metrics.evaluation else 0
    return (
        f"Private with epsilon {metrics.epsilon:g} and delta {metrics.delta:g}, for one row and not for one "
        "device. Counts and scores hold noise."
        + f" It is up to about {noise:.0f} rows in each count." * (noise >= 1)
        + f" The sites share noise, which relies on {metrics.survivors} honest sites."
        * bool(metrics.survivors)
    )


def _app_lines(metrics: "Metrics", out: Path) -> list[str]:
    kept = metrics.curve[(metrics.kept_round or 0) - 1]
    figures = {"Training": kept.training, "Evaluation": kept.validation}
    return [
        f"Trained {metrics.app} with {metrics.method} across {counted(len(metrics.sites), 'site')}, "
        f"for {counted(len(metrics.curve), 'round')}.",
        *(
            f"{name} dropped out: {site.lost.rstrip('.')}."
            for name, site in metrics.sites.items()
            if site.lost
        ),
        *(
            f"{title} in round {kept.round}: "
            + ", ".join(f"{name} {value:.4g}" for name, value in own.items())
            for title, own in figures.items()
            if own
        ),
        *(["", _guarantee(metrics)] if metrics.epsilon else []),
        "",
        f"Weights: {out / 'weights.npz'}",
        f"Report:  {out / 'report.html'}",
    ]


def summary_lines(metrics: "Metrics", out: Path) -> list[str]:
    if metrics.app:
        return _app_lines(metrics, out)
    learnt = counted(len(metrics.classes), "class", "classes") if metrics.label else "a baseline"
    taught = [site for site in metrics.sites.values() if site.training_rows or not site.lost]
    return [
        f"Trained {metrics.method} across {counted(len(taught), 'site')}: "
        f"{learnt}, {counted(len(metrics.importance), 'column')}.",
        *(
            f"{name} dropped out: {site.lost.rstrip('.')}."
            for name, site in metrics.sites.items()
            if site.lost
        ),
        *([f"Classes lost: {', '.join(metrics.classes_lost)}."] if metrics.classes_lost else []),
        "",
        *(
            scorecard_lines(metrics.evaluation, "held-out rows")
            if metrics.evaluation
            else ["No rows were held out, so the model was not evaluated."]
        ),
        *(["", _guarantee(metrics)] if metrics.epsilon else []),
        "",
        f"Model:  {out / 'model'}",
        f"Report: {out / 'report.html'}",
    ]

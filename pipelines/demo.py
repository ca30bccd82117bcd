"""From generated flow records to a served model: `python -m pipelines.demo --out DIR`."""

import html
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click
import httpx

from fedmosaic.data.generated import GENERATED, flows
from fedmosaic.errors import FedmosaicError
from fedmosaic.files import write_whole
from fedmosaic.percentages import percent
from fedmosaic.report.html import score
from fedmosaic.report.output import check_output
from pipelines.local import run_locally
from pipelines.train import train

_FILES = {"metrics": "metrics.json", "report": "report.html", "model": "model"}
_NAME = "detector"


@contextmanager
def served(registry: Path) -> Iterator[str]:
    """Run `fedmosaic serve` on a free port of this machine, and yield its URL."""
    command = ["serve", str(registry), "--name", _NAME, "--host", "127.0.0.1", "--port", "0"]
    with subprocess.Popen(
        [sys.executable, "-m", "fedmosaic", *command],
        env={name: value for name, value in os.environ.items() if name != "FEDMOSAIC_SERVE_TOKEN"},
        stderr=subprocess.PIPE,
        text=True,
    ) as server:
        try:
            line = ""
            for line in server.stderr:
                if url := re.search(r"http://127\.0\.0\.1:\d+", line):
                    yield url[0]
                    return
            raise FedmosaicError(f"The server did not start. {line.strip()}")
        finally:
            server.terminate()


def ask_about_a_flood(url: str) -> dict:
    """The served model's verdict on one more generated flow."""
    flow = {name: values.tolist()[0] for name, values in flows(1, seed=1, classes=["flood"]).items()}
    record = {name: value for name, value in flow.items() if name != "label" and value == value}
    try:
        answer = httpx.post(url, json={"instances": [record]}, timeout=60, trust_env=False)
        return answer.raise_for_status().json()["predictions"][0]
    except httpx.HTTPError as error:
        raise FedmosaicError(f"The server gave no verdict: {error}") from error


@click.command()
@click.option("--out", required=True, type=Path, metavar="DIR", help="Where the model and report go.")
def main(out: Path) -> None:
    """Run the Kubeflow training pipeline on this machine, on generated flow records, and serve its model."""
    registry = out / "registry"
    try:
        check_output(out)
        click.echo(
            f"Running the Kubeflow pipeline. {GENERATED}\n"
            "The first run also compiles the numerical code, so it takes longer.",
            err=True,
        )
        outputs = run_locally(train, out / "pipeline", {"registry": str(registry.resolve())})
        for output, name in _FILES.items():
            write_whole(out / name, Path(outputs[output].path).read_bytes())
        with served(registry) as server:
            url = f"{server}/v1/models/{_NAME}:predict"
            verdict = ask_about_a_flood(url)
    except FedmosaicError as error:
        raise click.ClickException(str(error)) from error
    figures = outputs["metrics"].metadata
    gate = Path(outputs["verdict"].path).read_text(encoding="utf-8").splitlines()[0].removeprefix("## ")
    click.echo(
        f"Trained across {figures['sites']:.0f} sites that each saw one attack: "
        f"macro-F1 {score(figures['macro_f1'])}, false alarms {percent(figures['false_alarm_rate'])}.\n"
        f"Model:  {out / _FILES['model']}\n"
        f"Report: {out / _FILES['report']}\n"
        f"Gate:   {html.unescape(gate)}\n"
        f"Served {registry}, and sent a flood's flow to {url}\n"
        f"Answer: {json.dumps(verdict)}"
    )


if __name__ == "__main__":
    main()

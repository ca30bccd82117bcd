"""Taking a site's part out of a federation: its stored replies, and the model that is served."""

import logging
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fedmosaic.aggregator.client import AggregatorClient
from fedmosaic.data.schema import Column, Schema
from fedmosaic.data.table import class_name, name_key
from fedmosaic.errors import FedmosaicError, InputError
from fedmosaic.federation.interface import Federation
from fedmosaic.job import Job
from fedmosaic.records import Record
from fedmosaic.serving.endings import reporting
from fedmosaic.serving.gate import Gate, Verdict
from fedmosaic.serving.registry import Registry, Version
from fedmosaic.steps.run import federation_for, run

log = logging.getLogger(__name__)


class Forgotten(Record):
    site: str
    deleted_replies: int | None = None
    """None without an aggregator."""
    used_by: list[int] = []
    """The registry's versions that the site took part in."""
    verdict: Verdict | None = None
    """On the rebuilt model, if the promoted one was among them."""
    classes_lost: list[str] = []
    still_served: str | None = None
    """Why a model that the site took part in is still the promoted one."""


def forget(site: str, aggregator: str | None = None, registry: str | None = None) -> Forgotten:
    """The registry is by default the aggregator's. It may be repeated, to finish what was left undone."""
    if not (location := registry or aggregator):
        raise InputError("Say where the site is to be forgotten, with --aggregator, --registry or both.")
    models = Registry(location)
    versions = models.versions()
    if registry and not versions:
        raise InputError(f"{registry} holds no models. Check the location, or leave --registry out.")
    used_by = [version.number for version in versions if took_part(site, version)]
    if not aggregator and not used_by:
        raise InputError(f"No model in {registry} names the site {site!r}. See: fedmosaic registry list.")
    deleted = AggregatorClient(aggregator).delete_replies(site) if aggregator else None
    if aggregator and site in _enrolled(aggregator):
        log.warning("%s is still enrolled, so later jobs will ask it again. See: fedmosaic revoke.", site)
    forgotten = Forgotten(site=site, deleted_replies=deleted, used_by=used_by)
    promoted = models.promoted()
    if not promoted or not took_part(site, promoted):
        return forgotten
    try:
        verdict, lost = _rebuild(site, promoted, models, aggregator)
    except FedmosaicError as error:
        return forgotten.model_copy(update={"still_served": f"It could not be rebuilt. {error}"})
    stays = None if verdict.outcome == "promoted" else " ".join(verdict.lines())
    return forgotten.model_copy(update={"verdict": verdict, "classes_lost": lost, "still_served": stays})


def took_part(site: str, version: Version) -> bool:
    """Also if it dropped out later on: what it had sent by then is in the model."""
    return site in version.sites or bool(_by_site(version, "bytes_sent").get(site))


def _by_site(version: Version, field: str) -> dict[str, Any]:
    metrics: dict[str, Any] = version.metrics or {}
    return {site: own.get(field, {}) for site, own in metrics.get("sites", {}).items()}


@dataclass
class _GateWithout(Gate):
    """The thresholds hold, but the model need not match one that knows more because of the site."""

    site: str = ""

    def _against(self, version: Version) -> Verdict:
        if not took_part(self.site, version):
            return super()._against(version)
        return Verdict(outcome="promoted", reasons=[f"It is version {version.number} without {self.site}."])


def _rebuild(
    site: str, promoted: Version, registry: Registry, aggregator: str | None
) -> tuple[Verdict, list[str]]:
    job, federation = _job_without(site, promoted, registry, aggregator)
    before = registry.load(promoted.number).data_schema
    with tempfile.TemporaryDirectory() as folder, reporting(job, federation) as ending:
        schema_file = Path(folder, "schema.json")
        classes = _classes_of(federation.sites(), promoted) | set(map(class_name, job.classes))
        schema_file.write_text(_outline(before, classes).model_dump_json(), encoding="utf-8")
        result = run(job.model_copy(update={"schema_file": job.schema_file and str(schema_file)}), federation)
        for name in result.metrics.missing_sites:
            log.warning("%s dropped out of the rebuild: %s.", name, result.metrics.sites[name].lost)
        verdict = _GateWithout(job, federation, result.model, result.metrics, registry, site=site).run()
        ending.trained(result.metrics, verdict)
    if job.schema_file:
        log.warning(
            "%s is left as it is. If a job wrote it, it may hold what %s sent.", job.schema_file, site
        )
    kept = set(result.model.classes) - result.metrics.classes_left_out.keys()
    return verdict, [name for name in before.classes if name not in kept]


def _job_without(
    site: str, promoted: Version, registry: Registry, aggregator: str | None
) -> tuple[Job, Federation]:
    others = [name for name in promoted.sites if name != site]
    if not promoted.job or not others:
        raise InputError(f"Version {promoted.number} has no other site, or no job. Train a new model.")
    job = Job.of(promoted.job, source=f"The job of version {promoted.number}")
    changes = {"registry": registry.location, "run_id": None}
    if job.drift == "stop":
        changes["drift"] = "report"
    if job.aggregator:
        if not aggregator:
            raise InputError("Its sites are an aggregator's. Name the connection file with --aggregator.")
        if revoked := sorted(set(others) - _enrolled(aggregator)):
            log.warning("The rebuild also leaves out what is revoked: %s.", ", ".join(revoked))
        if not (others := [name for name in others if name not in revoked]):
            raise InputError(f"The other sites of version {promoted.number} are revoked. Train a new model.")
        quorum = job.quorum and min(job.quorum, len(others))
        job = job.model_copy(update={**changes, "aggregator": aggregator, "sites": others, "quorum": quorum})
        return job, federation_for(job)
    job = job.model_copy(update=changes)
    files = federation_for(job)
    if not set(others) <= set(files.sites()):
        raise InputError(f"The job of version {promoted.number} does not name its files. Train a new model.")
    paths = {name: files.describe(name) for name in others}
    return job.model_copy(update={"sites": list(paths.values())}), federation_for(job, paths)


def _enrolled(aggregator: str) -> set[str]:
    return {site.name for site in AggregatorClient(aggregator).sites() if not site.revoked}


def _classes_of(sites: list[str], version: Version) -> set[str]:
    """Those that these sites trained it on, or the sites behind them."""
    rows = _by_site(version, "training_rows")
    return {name for site in rows if site in sites or site.partition("/")[0] in sites for name in rows[site]}


def _outline(schema: Schema, classes: set[str]) -> Schema:
    """Only the columns and these classes: a saved schema's bins and names may have come from the site."""
    wanted = set(map(name_key, classes))
    kept = [name for name in schema.classes if name_key(name) in wanted]
    columns = [Column(name=column.name, type=column.type, bounds=column.bounds) for column in schema.columns]
    benign = [name for name in schema.benign if name in kept]
    return Schema(columns=columns, label=schema.label, classes=kept, benign=benign)

"""Step 2: test for drift, overall and per class, corrected across all tests at all sites."""

from collections.abc import Mapping
from pathlib import Path

from fedmosaic.data.schema import Schema
from fedmosaic.errors import FedmosaicError, InputError
from fedmosaic.federation.interface import Federation
from fedmosaic.federation.local import LocalFederation
from fedmosaic.job import Job
from fedmosaic.numerics.drift import corrected
from fedmosaic.plurals import listed
from fedmosaic.protocol.messages import Scope
from fedmosaic.records import Record
from fedmosaic.site.drift import CompareRows, Findings
from fedmosaic.site.policy import Policy
from fedmosaic.site.private.drift import CompareNoisily
from fedmosaic.site.view import JobView
from fedmosaic.steps.artifacts import Artifact, Profile, app_of, log, open_session
from fedmosaic.steps.private.shares import Shares
from fedmosaic.steps.profile import infer


class DriftError(FedmosaicError):
    """The job was set to stop on drift, and there is some."""


class DriftTest(Record):
    site: str
    of_class: str | None
    """None for all rows together."""
    by_time: bool
    """Whether "latest" went by the rows' times, or only by their place in the file."""
    reference_rows: int
    current_rows: int
    divergence: float
    p_value: float
    """Corrected for all tests together."""
    drift: bool


class DriftResult(Record):
    drift: bool
    p_value: float
    alpha: float
    tests: list[DriftTest]

    def where(self) -> str:
        places = [f"{test.site} ({test.of_class or 'all rows'})" for test in self.tests if test.drift]
        return listed(places)


class Drift(Artifact):
    result: DriftResult | None
    """None if the job turned the test off."""


def check_drift(job: Job, federation: Federation, profile: Profile) -> Drift:
    """At each site, test the latest quarter of each class against the rest."""
    if job.drift == "off" or app_of(job):
        return Drift(sites=profile.sites, result=None)
    schema = profile.data_schema
    tests = sum(1 + len(profile.class_rows.get(site, schema.classes)) for site in profile.sites)
    session = open_session(job, federation, profile.sites, schema)
    task = CompareRows(tests=tests, alpha=job.alpha)
    if job.epsilon:
        task = CompareNoisily(tests=len(profile.sites), alpha=job.alpha, rho=Shares.of(job).drift)
    result = _result(session.exchange(task).by_site, schema, job.alpha)
    if result.drift:
        message = (
            f"The latest rows differ from the earlier ones at {result.where()}, p = {result.p_value:.2g}."
        )
        if job.drift == "stop":
            raise DriftError(f"{message} Train on recent rows with --since, or go on with --drift report.")
        log.warning("%s", message)
    return Drift(sites=session.sites, exchanges=session.exchanges, result=result)


def compare_files(job: Job, reference: Path, current: Path) -> DriftResult:
    """Test two files or folders that are at hand against each other."""
    from fedmosaic.data.reading import read_table

    if job.epsilon:
        raise InputError("Files at hand are compared exactly, with no guarantee. Leave epsilon out.")
    tables = [
        read_table(path, job.reading, text=[job.label] if job.label else []) for path in (reference, current)
    ]
    policy = Policy(text_columns=job.keep)
    for table in tables if job.label else []:
        table.column(job.label or "")
    profile = infer(job, LocalFederation({str(reference): tables[0], f"{current} ": tables[1]}, policy))
    for name, reason in profile.columns_left_out.items():
        log.warning("Column %r is left out: %s.", name, reason)
    schema = profile.data_schema
    earlier, later = (
        JobView(t, Scope(label=job.label, data_schema=schema, seed=job.seed), policy) for t in tables
    )
    task = CompareRows(tests=1 + len(schema.classes), alpha=job.alpha)
    findings = task.compare(earlier.every_row, later.every_row, later)
    if not findings:
        raise InputError(f"{reference} and {current} need at least 10 rows each to be compared. Add rows.")
    return _result({str(current): Findings(timed=False, findings=findings)}, schema, job.alpha)


def _result(by_site: Mapping[str, Findings], schema: Schema, alpha: float) -> DriftResult:
    found = [(site, finding) for site, reply in by_site.items() for finding in reply.findings]
    p_values = corrected([finding.p_value for _, finding in found]).tolist()
    tests = [
        DriftTest(
            site=site,
            of_class=None if finding.of_class is None else schema.classes[finding.of_class],
            by_time=by_site[site].timed,
            reference_rows=finding.rows[0],
            current_rows=finding.rows[1],
            divergence=finding.divergence,
            p_value=p_value,
            drift=p_value <= alpha,
        )
        for (site, finding), p_value in zip(found, p_values, strict=True)
    ]
    lowest = min(p_values, default=1.0)
    return DriftResult(drift=lowest <= alpha, p_value=lowest, alpha=alpha, tests=tests)

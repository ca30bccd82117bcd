"""What the three resources ask for and report. Their CRDs are generated from these types."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue
from pydantic.alias_generators import to_camel

from fedmosaic.cluster.client import GROUP
from fedmosaic.job import Job
from fedmosaic.serving.retraining import MAX_WINDOW_HOURS

SET_BY_OPERATOR = ("aggregator", "registry", "run_id")
"""The fields of a job that follow from its Federation and its run."""
RUN_ID = f"{GROUP}/run-id"
"""An annotation, by which an aggregator knows the job that it created when that job calls."""
IN_FILES = ("schema_file", "public")
"""The fields of a job that name a file. Any but the ConfigMap's would be the pod's own, such as its token."""
REFUSED = 2
"""The exit code of a run that would fail again."""

LABEL = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
Label = Annotated[str, Field(pattern=LABEL, max_length=63)]
ObjectName = Annotated[str, Field(pattern=r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$", max_length=253)]
Quantity = Annotated[str, Field(pattern=r"^[0-9]+(\.[0-9]+)?(m|k|[MGT]|[KMGT]i)?$", max_length=20)]


def without_nulls(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: without_nulls(one) for key, one in value.items() if one not in (None, {})}


def _rules(*rules: tuple[str, str]) -> dict[str, Any]:
    return {"x-kubernetes-validations": [{"rule": rule, "message": message} for rule, message in rules]}


def _fixed(field: str) -> tuple[str, str]:
    same = (
        f"has(self.{field}) ? has(oldSelf.{field}) && self.{field} == oldSelf.{field} : !has(oldSelf.{field})"
    )
    return same, f"{field} cannot be changed"


class Part(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, validate_by_name=True, use_attribute_docstrings=True, frozen=True
    )

    def written(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


class Amounts(Part):
    cpu: Quantity | None = None
    memory: Quantity | None = None


class Resources(Part):
    requests: Amounts | None = None
    limits: Amounts | None = None


class Storage(Part):
    model_config = ConfigDict(json_schema_extra=_rules(_fixed("className")))

    size: Quantity = "5Gi"
    class_name: ObjectName | None = None
    """Default: the cluster's default class."""


class Service(Part):
    model_config = ConfigDict(
        json_schema_extra=_rules(
            (
                "!has(self.nodePort) || self.type != 'ClusterIP'",
                "nodePort needs type NodePort or LoadBalancer",
            )
        )
    )

    type: Literal["ClusterIP", "NodePort", "LoadBalancer"] = "ClusterIP"
    node_port: int | None = Field(None, ge=1, le=65535)
    annotations: dict[str, str] = {}


class FederationSpec(Part):
    """An aggregator, with its volume, Service and connection Secrets."""

    public_url: str | None = Field(None, pattern=r"^https://[-A-Za-z0-9.:\[\]]+/?$", max_length=300)
    """Where sites reach it. A site keeps the URL that it enrolled at. Default: its name in the cluster."""
    public_trust: Literal["own", "system"] = "own"
    """system, if an ingress ends TLS with a certificate that the sites' systems trust."""
    extra_names: list[Annotated[str, Field(pattern=r"^[A-Za-z0-9:][-A-Za-z0-9.:]*$")]] = []
    """Further host names or addresses for its certificate, such as that of an earlier publicUrl."""
    service: Service = Service()
    storage: Storage = Storage()
    """The volume of its keys, sites and models."""
    deletion_policy: Literal["Retain", "Delete"] = "Retain"
    """Whether that volume is deleted with the Federation."""
    registry: str | None = Field(None, pattern=r"^s3://[-A-Za-z0-9._/]+$")
    """A bucket to keep the models in, instead of the volume."""
    registry_secret: ObjectName | None = None
    """A Secret of AWS_ settings for that bucket."""
    job_namespaces: list[Label] = []
    """Namespaces that each get a job's and a viewer's token, in the Secret fedmosaic-aggregator."""
    resources: Resources = Resources(
        requests=Amounts(cpu="50m", memory="192Mi"), limits=Amounts(memory="1Gi")
    )


class SiteSpec(Part):
    """A site of the resource's name. Creating it issues an invite, and deleting it revokes the site."""

    model_config = ConfigDict(json_schema_extra=_rules(_fixed("federation"), _fixed("edge")))

    federation: Label = "fedmosaic"
    invite_hours: int = Field(72, ge=1, le=8760)
    """How long an invite lasts. One that expires unused is replaced."""
    edge: bool = False
    """Whether it is an edge aggregator, which is trusted to answer for sites of its own."""


class JobSpec(Part):
    """Training across a federation's sites, once or on a schedule."""

    model_config = ConfigDict(
        json_schema_extra=_rules(
            _fixed("federation"),
            ("has(self.schedule) == has(oldSelf.schedule)", "schedule cannot be added or removed"),
            ("has(self.schedule) || self.job == oldSelf.job", "job cannot be changed without a schedule"),
            ("has(self.schedule) || !has(self.timeZone)", "timeZone needs a schedule"),
            ("has(self.schedule) || !self.suspend", "suspend needs a schedule"),
            *((f"has(self.files) || !has(self.job.{name})", f"job.{name} needs files") for name in IN_FILES),
            ("self.ifDrift || !has(self.windowHours)", "windowHours needs ifDrift"),
            (
                "!has(self.job.quorum) || !has(self.job.sites) || size(self.job.sites) == 0 "
                "|| self.job.quorum <= size(self.job.sites)",
                "job.quorum is more than the number of job.sites",
            ),
        )
    )

    federation: Label = "fedmosaic"
    job: Job
    """As in a job file. The model goes to the gate of the federation's registry."""
    files: ObjectName | None = None
    """A ConfigMap of the files that the job's schema_file and public name."""
    schedule: str | None = Field(None, pattern=r"^(@[a-z]+|\S+( \S+){4})$", max_length=100)
    """In cron's form. Without it, the job runs once."""
    time_zone: str | None = Field(None, max_length=64)
    suspend: bool = False
    if_drift: bool = False
    """Train only if recent rows differ from what the promoted model learnt."""
    window_hours: float | None = Field(None, gt=0, le=MAX_WINDOW_HOURS)
    """How far back rows count as recent. Default: the latest quarter of each site's rows."""
    resources: Resources = Resources(
        requests=Amounts(cpu="100m", memory="256Mi"), limits=Amounts(memory="1Gi")
    )


class Condition(Part):
    type: str
    status: Literal["True", "False", "Unknown"]
    reason: str
    message: str
    observed_generation: int | None = None
    last_transition_time: datetime | None = None


def condition(type: str, holds: bool | None, reason: str, message: str) -> Condition:
    return Condition(
        type=type, status="Unknown" if holds is None else str(holds), reason=reason, message=message
    )


class Status(Part):
    observed_generation: int = -1
    conditions: list[Condition] = Field(
        [], json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]}
    )


class FederationStatus(Status):
    url: str | None = None
    sites: int | None = None
    online: int | None = None
    model_version: int | None = None
    """The promoted one."""


class SiteStatus(Status):
    """A field that the aggregator's list of sites has under the same name is filled from it."""

    phase: Literal["Invited", "Online", "Offline", "Revoked", "Unknown"] = "Unknown"
    invite_secret: str | None = None
    fingerprint: str | None = None
    """Of the site's public key."""
    enrolled: datetime | None = None
    last_contact: datetime | None = None
    """Shown while it is not online."""
    version: str | None = None
    datasets: list[str] | None = None
    policy: dict[str, JsonValue] | None = None
    account: dict[str, JsonValue] | None = None
    """Its privacy budget, and what jobs have spent of it."""
    spending: str | None = None
    """The same in a few words."""


class Outcome(Part):
    """What a run found."""

    message: str = ""
    sites: int | None = None
    """How many took part to the end."""
    lost_sites: list[str] | None = None
    macro_f1: float | None = None
    false_alarm_rate: float | None = None
    gate: Literal["promoted", "unchanged", "held", "rejected"] | None = None
    model_version: int | None = None


class JobStatus(Status, Outcome):
    phase: Literal["Pending", "Scheduled", "Running", "Succeeded", "Failed"] = "Pending"
    run: str | None = None
    """The latest Kubernetes Job."""

"""A Federation: its aggregator's pod, volume and Service, and the Secrets that lead to it."""

import secrets
from contextlib import suppress
from dataclasses import dataclass

from pydantic import ValidationError

from fedmosaic.aggregator.client import AggregatorClient, Role, SiteStatus
from fedmosaic.cluster import pods
from fedmosaic.cluster.client import Cluster, ClusterError, Document, document, secret, text_in
from fedmosaic.federation.connection import Connection
from fedmosaic.operator.owners import (
    DIGEST,
    NotReadyError,
    Owner,
    annotation,
    digest,
    holds,
    last_words,
    obstacle,
)
from fedmosaic.operator.resources import FederationSpec, FederationStatus, condition

PORT = 8443
SHARED_SECRET = "fedmosaic-aggregator"
"""In each of `jobNamespaces`. The pipelines ask for this name."""
_STATE = "/state/aggregator"
_COMPONENT = "aggregator"
_SHARED_TOKEN = "namespace."

_Tokens = dict[str, tuple[str, Role]]
"""For each key of a Secret, its token's name and role."""


@dataclass(frozen=True)
class Running:
    """An aggregator that answers."""

    client: AggregatorClient
    sites: dict[str, SiteStatus]
    identity: str
    """Changes if earlier invites no longer lead to it."""


def volume_name(federation: str) -> str:
    return f"{federation}-state"


def job_secret_name(federation: str) -> str:
    return f"{federation}-jobs"


def reconcile(owner: Owner, running: dict[str, Running]) -> FederationStatus:
    spec = FederationSpec.model_validate(owner.body["spec"])
    name, admin = f"{owner.name}-aggregator", f"{owner.name}-admin"
    host = f"{name}.{owner.cluster.namespace}.svc"
    inside = f"https://{host}:{PORT}"
    held = owner.child("Secret", admin)
    if not (token := text_in(held, "token")):
        token = secrets.token_urlsafe(32)
        owner.keep(_COMPONENT, secret(admin, {"token": token}))
    owner.keep(_COMPONENT, _volume(owner, spec), owned=spec.deletion_policy == "Delete")
    owner.keep(_COMPONENT, _service(owner, spec, name))
    pod = _pod(owner, spec, spec.public_url or inside, host, admin)
    made_from = digest(pod, token)
    deployment = {
        "replicas": 1,
        "strategy": {"type": "Recreate"},
        "selector": {"matchLabels": owner.labels(_COMPONENT)},
        "template": owner.template(_COMPONENT, pod, **{DIGEST: made_from}),
    }
    owner.keep(_COMPONENT, document("Deployment", name, spec=deployment))

    connection = Connection(url=inside, ca=_authority(owner, made_from), token=token)
    owner.keep(_COMPONENT, secret(admin, {"token": token, pods.CONNECTION_KEY: connection.model_dump_json()}))
    client = AggregatorClient(connection)
    sites = {site.name: site for site in client.sites()}
    running[owner.name] = Running(client, sites, digest(connection.ca, spec.public_url, spec.public_trust))
    _hand_out_tokens(owner, spec, client, connection)
    return FederationStatus(
        conditions=[condition("Ready", True, "Serving", "The aggregator answers.")],
        url=spec.public_url or inside,
        sites=sum(not site.revoked for site in sites.values()),
        online=sum(site.online for site in sites.values()),
        model_version=client.promoted_version(),
    )


def _volume(owner: Owner, spec: FederationSpec) -> Document:
    claim: Document = {
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": spec.storage.size}},
    }
    if spec.storage.class_name:
        claim["storageClassName"] = spec.storage.class_name
    return document("PersistentVolumeClaim", volume_name(owner.name), spec=claim)


def _service(owner: Owner, spec: FederationSpec, name: str) -> Document:
    port: Document = {"name": "https", "port": PORT, "targetPort": "https"}
    if spec.service.node_port:
        port["nodePort"] = spec.service.node_port
    service = {"type": spec.service.type, "selector": owner.labels(_COMPONENT), "ports": [port]}
    return document("Service", name, {"annotations": spec.service.annotations}, spec=service)


def _pod(owner: Owner, spec: FederationSpec, url: str, host: str, admin: str) -> Document:
    mounts = [
        pods.Mount("state", "/state", {"persistentVolumeClaim": {"claimName": volume_name(owner.name)}})
    ]
    flags = [f"--state={_STATE}", "--host=0.0.0.0", f"--port={PORT}", f"--public-url={url}"]
    flags += [f"--federation={owner.name}"]
    flags += [f"--name={name}" for name in (host, *spec.extra_names)]
    flags += ["--ca=system"] if spec.public_trust == "system" else []
    flags += [f"--registry={spec.registry}"] if spec.registry else []
    image, health = owner.setup.image, {"httpGet": {"path": "/healthz", "port": "https", "scheme": "HTTPS"}}
    both: Document = {"imagePullPolicy": owner.setup.pull_policy, "resources": spec.resources.written()}
    prepare = pods.container(
        "prepare",
        image,
        ["python", "-m", "fedmosaic.operator.preparing", _STATE],
        mounts,
        env=[pods.from_secret("FEDMOSAIC_OPERATOR_TOKEN", admin, "token")],
        **both,
    )
    aggregator = pods.container(
        _COMPONENT,
        image,
        ["fedmosaic", "aggregator", *flags],
        mounts,
        envFrom=[{"secretRef": {"name": spec.registry_secret}}] if spec.registry_secret else [],
        ports=[{"name": "https", "containerPort": PORT}],
        startupProbe=health | {"periodSeconds": 1, "timeoutSeconds": 5, "failureThreshold": 180},
        readinessProbe=health | {"periodSeconds": 5, "timeoutSeconds": 5},
        livenessProbe=health | {"periodSeconds": 20, "timeoutSeconds": 10, "failureThreshold": 6},
        **both,
    )
    account = {"serviceAccountName": owner.setup.aggregator_account, "automountServiceAccountToken": True}
    return pods.pod(mounts, initContainers=[prepare], containers=[aggregator], **account)


def _authority(owner: Owner, made_from: str) -> str:
    """The CA of the pod that runs the present spec, so that no invite comes from the one before."""
    for pod in owner.children("Pod"):
        if annotation(pod, DIGEST) == made_from and "deletionTimestamp" not in pod["metadata"]:
            if holds(pod, "Ready"):
                return last_words(pod, "initContainerStatuses")
            if cause := obstacle(pod):
                raise NotReadyError("PodNotRunning", f"The aggregator's pod does not run. {cause}")
    raise NotReadyError("Starting", "The aggregator is starting.")


def _hand_out_tokens(owner: Owner, spec: FederationSpec, client: AggregatorClient, own: Connection) -> None:
    issued = {token.name for token in client.tokens()}

    def file(held: Document | None, key: str, token: str, role: Role) -> str:
        with suppress(ValidationError):
            earlier = Connection.model_validate_json(text_in(held, key))
            if token in issued and (earlier.url, earlier.ca) == (own.url, own.ca):
                return text_in(held, key)
        return client.issue_token(token, role).model_dump_json()

    def renewed(name: str, held: Document | None, tokens: _Tokens) -> Document | None:
        files = {key: file(held, key, *token) for key, token in tokens.items()}
        return None if all(text_in(held, key) == files[key] for key in files) else secret(name, files)

    # The model server answers others' requests, so it must not be able to promote, or to ask the sites.
    here: dict[str, _Tokens] = {
        job_secret_name(owner.name): {pods.CONNECTION_KEY: ("operator.jobs", "job")},
        f"{owner.name}-viewer": {pods.CONNECTION_KEY: ("operator.viewer", "viewer")},
    }
    for name, tokens in here.items():
        if fresh := renewed(name, owner.child("Secret", name), tokens):
            owner.keep(_COMPONENT, fresh)
    shared = {namespace: _tokens_of(namespace) for namespace in spec.job_namespaces}
    for token in issued - {token for tokens in shared.values() for token, _ in tokens.values()}:
        if token.startswith(_SHARED_TOKEN):
            client.revoke_token(token)
    for namespace, tokens in shared.items():
        there = owner.cluster.within(namespace)
        if fresh := renewed(SHARED_SECRET, _shared_secret(there), tokens):
            there.apply(fresh)


def _shared_secret(there: Cluster) -> Document | None:
    try:
        return there.get("Secret", SHARED_SECRET)
    except ClusterError as error:
        if error.passing:
            raise
        raise NotReadyError(
            "NamespaceRefused", f"List {there.namespace} under the chart's kubeflow.profiles. {error}"
        ) from error


def _tokens_of(namespace: str) -> _Tokens:
    # A token's name has at most 63 characters.
    name = _SHARED_TOKEN + (namespace if len(namespace) <= 46 else digest(namespace))
    return {pods.CONNECTION_KEY: (name, "job"), pods.VIEWER_KEY: (f"{name}.viewer", "viewer")}

"""An InferenceService that runs our server on a registry, where KServe is installed."""

import os
import secrets
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from fedmosaic.cluster import pods
from fedmosaic.cluster.client import Cluster, ClusterError, Document, document, secret
from fedmosaic.errors import InputError
from fedmosaic.kubeflow.jobs import DATA_FOLDER, REGISTRY_SECRET

_PORT = 8080


@dataclass(frozen=True)
class Predictor:
    """Its pod reaches the registry through the step's volume or Secret, of which it gets the viewer's key."""

    name: str
    image: str
    volume: str
    aggregator_secret: str


def deploy(predictor: Predictor, registry: str) -> list[str]:
    """What was done. The server follows the registry, so a later run changes nothing."""
    wanted = inference_service(predictor, registry)
    if not wanted or "KUBERNETES_SERVICE_HOST" not in os.environ:
        return []
    not_deployed = f"The gate's verdict stands, but the InferenceService {predictor.name} was not deployed."
    try:
        cluster = Cluster.of_this_pod()
        if not cluster.has_api_for("InferenceService"):
            return [
                "KServe is not installed. Servers that follow this registry, as the chart's does, serve it."
            ]
        if registry == pods.CONNECTION_FILE and not Path(pods.CONNECTION_FOLDER, pods.VIEWER_KEY).exists():
            raise InputError(
                f"{not_deployed} Add a viewer's connection file to the Secret {predictor.aggregator_secret} "
                f"as {pods.VIEWER_KEY}, or leave inference_service blank."
            )
        cluster.create(secret(_token_secret(predictor), {"token": secrets.token_urlsafe(32)}))
        cluster.apply(wanted)
    except ClusterError as error:
        raise ClusterError(
            f"{not_deployed} {error} "
            "List this namespace under the chart's kubeflow.profiles, or leave inference_service blank."
        ) from error
    return [f"The InferenceService {predictor.name} serves it, for the token in {_token_secret(predictor)}."]


def inference_service(predictor: Predictor, registry: str) -> Document | None:
    """None if there is no name, or no other pod could reach the registry."""
    mounts, keys = [], []
    if registry.startswith("s3://"):
        keys = [{"secretRef": {"name": REGISTRY_SECRET, "optional": True}}]
    elif registry == pods.CONNECTION_FILE and predictor.aggregator_secret:
        # It answers others' requests, so it must not be able to promote, or to ask the sites.
        mounts = [pods.connection(predictor.aggregator_secret, pods.VIEWER_KEY)]
    elif PurePosixPath(registry).is_relative_to(DATA_FOLDER) and predictor.volume:
        claim = {"persistentVolumeClaim": {"claimName": predictor.volume, "readOnly": True}}
        mounts = [pods.Mount("data", DATA_FOLDER, claim)]
    if not predictor.name or not (mounts or keys):
        return None
    command = [
        "fedmosaic",
        "serve",
        registry,
        f"--name={predictor.name}",
        "--host=0.0.0.0",
        f"--port={_PORT}",
    ]
    server = pods.container(
        "kserve-container",
        predictor.image,
        command,
        mounts,
        env=[pods.from_secret("FEDMOSAIC_SERVE_TOKEN", _token_secret(predictor), "token")],
        envFrom=keys,
        ports=[{"containerPort": _PORT, "protocol": "TCP"}],
        readinessProbe={"httpGet": {"path": "/v2/health/ready", "port": _PORT}, "periodSeconds": 2},
        resources={"requests": {"cpu": "100m", "memory": "256Mi"}, "limits": {"cpu": "2", "memory": "1Gi"}},
    )
    # Knative takes these on the container, but on the pod only behind a feature flag.
    server["securityContext"] |= {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    for mount in server["volumeMounts"][1:]:
        mount["readOnly"] = True
    return document(
        "InferenceService",
        predictor.name,
        {"labels": {"networking.kserve.io/visibility": "cluster-local"}},
        spec={"predictor": {"containers": [server], "volumes": pods.pod(mounts)["volumes"]}},
    )


def _token_secret(predictor: Predictor) -> str:
    return f"{predictor.name}-token"

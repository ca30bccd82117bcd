import inspect
import os
import subprocess
import sys
from unittest.mock import Mock

import pytest
import yaml
from click.testing import CliRunner

from components.define_job import define_job
from fedmosaic.cluster.pods import CONNECTION_FILE
from fedmosaic.errors import InputError
from fedmosaic.job import Job
from fedmosaic.kubeflow import jobs
from fedmosaic.kubeflow.kserve import Predictor, deploy, inference_service
from pipelines.compile import ROOT, compiled, definitions, main, manifests
from pipelines.pate import pate_from_volume, pate_with_aggregator
from pipelines.retrain import retrain_from_volume, retrain_with_aggregator
from pipelines.train import train, train_from_volume, train_with_aggregator

PIPELINES = [train, train_from_volume, train_with_aggregator, retrain_from_volume, retrain_with_aggregator]
PIPELINES += [pate_from_volume, pate_with_aggregator]
PATE_STEPS = {"vote", "train-student"}


def steps_that_ask_sites():
    return {
        definition.name
        for path, definition in definitions()
        if path.parent.name == "components" and "open_job" in inspect.getsource(definition.python_func)
    } - {"explain"}  # It is no step of training.


def test_the_committed_yaml_is_fresh():
    result = CliRunner().invoke(main, ["--check"])
    assert result.exit_code == 0, result.output


def test_the_check_names_changed_missing_and_orphaned_yaml(tmp_path):
    CliRunner().invoke(main, ["--out", tmp_path])
    (tmp_path / "pipelines/train.yaml").write_text("changed")
    (tmp_path / "components/balance.yaml").rename(tmp_path / "components/old.yaml")
    result = CliRunner().invoke(main, ["--check", "--out", tmp_path])
    assert result.exit_code == 1
    assert result.output.count(".yaml") == 3
    assert all(name in result.output for name in ("train.yaml", "balance.yaml", "old.yaml"))


def test_one_setting_names_every_image_and_no_step_installs_anything(tmp_path):
    environment = os.environ | {"FEDMOSAIC_IMAGE": "registry.example/mine:1"}
    command = [sys.executable, "-m", "pipelines.compile", "--out", tmp_path]
    subprocess.run(command, cwd=ROOT, env=environment, check=True)
    texts = [path.read_text() for path in tmp_path.glob("[cp]*/*.yaml")]
    executors = [
        e for text in texts for e in next(yaml.safe_load_all(text))["deploymentSpec"]["executors"].values()
    ]
    assert {executor["container"]["image"] for executor in executors} == {"registry.example/mine:1"}
    assert not any("pip install" in text for text in texts)


def test_every_input_has_a_description():
    for path, definition in definitions():
        assert not [name for name, one in definition.component_spec.inputs.items() if not one.description], (
            path
        )


@pytest.mark.parametrize("definition", [define_job, train, train_from_volume], ids=lambda one: one.name)
def test_the_parameters_are_the_jobs_fields_with_its_defaults(definition, tmp_path):
    defaults = {
        name: one.default
        for name, one in definition.component_spec.inputs.items()
        if name not in ("volume", "inference_service")
    }
    assert defaults.keys() == Job.model_fields.keys(), "Add the field to components/define_job.py."
    jobs.define_job(defaults | {"sites": ["a.csv"]}, tmp_path / "job")
    assert Job.load(tmp_path / "job") == Job(sites=["a.csv"])


def test_each_run_gets_an_id_of_its_own_unless_it_names_one(tmp_path):
    ids = []
    for run_id in "", "", "nightly":
        jobs.define_job({"run_id": run_id, "aggregator": "admin.json", "quorum": 2.0}, tmp_path / "job")
        ids.append((job := Job.load(tmp_path / "job")).run_id)
    assert len(set(ids)) == 3
    assert ids[2] == "nightly"
    assert (job.quorum, job.label, jobs.on_generated_rows(job)) == (2, None, False)


def test_integers_that_arrive_as_floats_are_accepted(tmp_path):
    jobs.define_job({"cap": 20.0, "seed": 3.0, "drop": [20.0], "settings": {"refine": 2.0}}, tmp_path / "job")
    job = Job.load(tmp_path / "job")
    assert repr((job.cap, job.seed, job.drop, job.settings)) == "(20, 3, ['20'], {'refine': 2})"


def test_a_bad_parameter_ends_the_step_with_one_message(tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        jobs.define_job({"cap": 20.5}, tmp_path / "job")
    (message,) = capsys.readouterr().err.splitlines()
    assert message.startswith("Error: The job is invalid: cap:")


@pytest.mark.parametrize("pipeline", PIPELINES, ids=lambda one: one.name)
def test_no_step_that_asks_sites_or_names_the_run_is_cached(pipeline):
    spec = pipeline.pipeline_spec
    tasks = {
        name: task for part in (spec.root, *spec.components.values()) for name, task in part.dag.tasks.items()
    }
    asking = (steps_that_ask_sites() | {"define-job"}) & tasks.keys()
    assert {"local-fit", "serve", "define-job"} <= asking
    assert not [name for name in asking if tasks[name].caching_options.enable_cache]


@pytest.mark.parametrize("pipeline", PIPELINES, ids=lambda one: one.name)
def test_the_serve_step_gets_the_inference_service_that_the_run_names(pipeline):
    spec = pipeline.pipeline_spec
    parts = (spec.root, *spec.components.values())
    (serve,) = (part.dag.tasks["serve"] for part in parts if "serve" in part.dag.tasks)
    given = serve.inputs.parameters["inference_service"].component_input_parameter
    assert given.removeprefix("pipelinechannel--") == "inference_service"


def test_the_volume_is_mounted_in_just_the_steps_that_ask_sites():
    _, platform = yaml.safe_load_all(compiled(train_from_volume))
    executors = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]
    claims = {
        name: one["pvcMount"][0]["pvcNameParameter"]["componentInputParameter"]
        for name, one in executors.items()
    }
    steps = steps_that_ask_sites() - {"check-recent"} - PATE_STEPS
    assert claims == {f"exec-{name}": "volume" for name in steps} | {
        "exec-local-fit": "pipelinechannel--volume"  # The parameter's name inside the loop.
    }
    assert "pvcMount" not in compiled(train)


def test_each_secret_is_mounted_in_just_the_steps_that_need_it():
    spec, platform = yaml.safe_load_all(compiled(retrain_with_aggregator))
    steps = {}
    for name, executor in platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"].items():
        for secret in executor["secretAsVolume"]:
            steps.setdefault(secret["mountPath"], set()).add(name.removeprefix("exec-"))
    connection = spec["root"]["dag"]["tasks"]["define-job"]["inputs"]["parameters"]["aggregator"]
    assert steps == {
        connection["runtimeValue"]["constant"].removesuffix("/admin.json"): steps_that_ask_sites()
        - PATE_STEPS,
        jobs.REGISTRY_KEYS: {"check-recent", "serve"},
    }


def test_the_kubernetes_manifests_hold_the_same_pipeline():
    pipeline, version = yaml.safe_load_all(manifests(train_with_aggregator))
    spec, platform = yaml.safe_load_all(compiled(train_with_aggregator))
    assert (pipeline["kind"], version["kind"]) == ("Pipeline", "PipelineVersion")
    assert version["spec"]["pipelineName"] == pipeline["metadata"]["name"] != version["metadata"]["name"]
    assert (version["spec"]["pipelineSpec"], version["spec"]["platformSpec"]) == (spec, platform)


@pytest.mark.parametrize(
    ("registry", "name", "reaches"),
    [
        ("/data/registry", "detector", "'claimName': 'sites', 'readOnly': True"),
        ("s3://models", "detector", "'secretRef': {'name': 'fedmosaic-registry'"),
        (CONNECTION_FILE, "detector", "'secretName': 'connection'"),
        ("/home/jovyan/registry", "detector", None),
        ("/data/registry", "", None),
    ],
)
def test_an_inference_service_gets_only_what_leads_to_its_registry(registry, name, reaches):
    service = inference_service(Predictor(name, "image", "sites", "connection"), registry)
    if reaches:
        assert reaches in str(service)
        assert sum(map(str(service).count, ["claimName", "secretRef", "secretName"])) == 1
    else:
        assert service is None


def test_without_a_viewers_file_no_inference_service_is_deployed(monkeypatch, tmp_path):
    cluster = Mock()
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "cluster.invalid")
    monkeypatch.setattr("fedmosaic.kubeflow.kserve.Cluster.of_this_pod", lambda: cluster)
    monkeypatch.setattr("fedmosaic.cluster.pods.CONNECTION_FOLDER", str(tmp_path))
    predictor = Predictor("detector", "image", "", "mine")
    with pytest.raises(InputError, match=r"verdict stands.* Secret mine as viewer\.json"):
        deploy(predictor, CONNECTION_FILE)
    cluster.apply.assert_not_called()
    (tmp_path / "viewer.json").touch()
    deploy(predictor, CONNECTION_FILE)
    cluster.apply.assert_called_once()

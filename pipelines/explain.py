"""How each attack differs from benign traffic. Only directions and distances are stored."""

from typing import NamedTuple

from kfp import dsl

from components.explain import explain
from pipelines._access import Access
from pipelines._parameters import FOR_A_SERVED_MODEL, job_pipeline
from pipelines.train import new_job


class Explanation(NamedTuple):
    page: dsl.HTML
    figures: dsl.Artifact


@job_pipeline("fedmosaic-explain-from-volume", without=FOR_A_SERVED_MODEL)
def explain_from_volume(
    volume: str = "fedmosaic-sites", draws: int = 100, rows: int = 200, **job
) -> Explanation:
    """Show the directions in which each attack differs from benign traffic, for site files on a volume.

    Args:
        volume: The PersistentVolumeClaim that holds the sites' files. It is mounted at /data.
        draws: How often the test draws rows.
        rows: The attack rows in one draw, and the benign ones. The paper has 1,000.
    """
    found = Access(volume=volume).to_sites(explain(job=new_job(job), draws=draws, rows=rows))
    return Explanation(found.outputs["page"], found.outputs["figures"])

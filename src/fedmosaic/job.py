"""The job spec. The CLI's flags, job files and pipeline parameters all fill in this one type."""

from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Self

import yaml
from pydantic import ConfigDict, Field, ValidationError, ValidationInfo, field_validator

from fedmosaic.data.options import ReadOptions
from fedmosaic.errors import InputError, describe_invalid
from fedmosaic.limits import MAX_SITES

EXPLAIN = "explain"
"""What `explain` goes by at a site, where a job that trains gives its method."""


class Job(ReadOptions):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    sites: list[str] = Field(
        [],
        max_length=MAX_SITES,
        description="One file or folder for each site, or the names of an aggregator's sites (default: all).",
    )
    label: str | None = Field(
        None, description="The column that names each row's class. Without it, mosaic trains a baseline."
    )
    normal: list[str] = Field(
        [], description="The benign classes. Default: a class spelled normal or benign."
    )
    classes: list[str] = Field([], description="The classes to learn. Default: all that the sites hold.")
    drop: list[str] = Field([], description="Columns to leave out.")
    keep: list[str] = Field([], description="Columns to use even if they look like ids, times or the label.")
    schema_file: str | None = Field(
        None, description="A declared schema, or the schema.json of an earlier job, instead of inferring one."
    )
    public: str | None = Field(
        None, description="For pate, a file of rows that are no secret. It needs no labels."
    )
    method: str = Field(
        "mosaic", description="How to train: mosaic, emmc, pate, fedavg or another that is installed."
    )
    settings: dict[str, bool | int | float | str] = Field({}, description="The method's own settings.")
    holdout: float = Field(
        0.2, ge=0, le=0.5, description="The share of rows held out to evaluate on. 0 trains on every row."
    )
    seed: int = Field(
        0, ge=0, lt=2**32, description="The same seed and rows give the same model, but for privacy noise."
    )
    balance: Literal["none", "cap", "weights"] = Field(
        "none", description="How to even out the classes while fitting: none, cap or weights."
    )
    cap: int = Field(1000, ge=20, description="With balance=cap, the rows of each class that a site keeps.")
    drift: Literal["report", "stop", "off"] = Field(
        "report", description="What to do if a site's latest rows differ from its earlier ones."
    )
    alpha: float = Field(0.05, ge=0.001, le=0.5, description="The drift test's chance of a false alarm.")
    unfamiliar_rate: float = Field(
        0.007, ge=0, le=0.5, description="The share of benign rows that may be called unfamiliar."
    )
    epsilon: float | None = Field(
        None,
        ge=0.01,
        le=100,
        description="Train with differential privacy: the most that all a site sends may tell of one row.",
    )
    delta: float = Field(1e-5, ge=1e-9, le=1e-2, description="With epsilon, the chance that its bound fails.")
    registry: str | None = Field(
        None,
        description="A folder, s3:// URL or connection file. A model that passes the gate goes live there.",
    )
    min_macro_f1: float = Field(
        0, ge=0, le=1, description="The gate: the lowest macro-F1 that may be promoted."
    )
    max_false_alarms: float = Field(
        0.05, ge=0, le=1, description="The gate: the highest false alarm rate that may be promoted."
    )
    aggregator: str | None = Field(
        None, description="An aggregator's connection file, to train on its sites instead of files."
    )
    dataset: str | None = Field(
        None, description="Which of its named data sets each of an aggregator's sites reads."
    )
    quorum: int | None = Field(
        None, ge=1, description="How many of an aggregator's sites must answer. Default: all."
    )
    deadline: float = Field(
        600, gt=0, description="Seconds that an aggregator's sites have for each exchange."
    )
    run_id: str | None = Field(
        None,
        pattern=r"^[\w.-]{1,64}$",
        description="Names this run at an aggregator. A job with the same id resumes it.",
    )

    @field_validator("sites", "normal", "classes", "drop", "keep", mode="before")
    @classmethod
    def _listed(cls, value: Any) -> Any:
        return [value] if isinstance(value, str | int) else value

    @field_validator("sites", mode="before")
    @classmethod
    def _few_enough(cls, value: Any) -> Any:
        if isinstance(value, list | tuple) and len(value) > MAX_SITES:
            raise ValueError(
                f"a job takes at most {MAX_SITES:,}, not {len(value):,}; "
                "a folder of files counts as one site, and so does an edge aggregator"
            )
        return value

    @field_validator("drift", mode="before")
    @classmethod
    def _as_yaml_reads_off(cls, value: Any) -> Any:
        return "off" if value is False else value

    @field_validator("until")
    @classmethod
    def _after_since(cls, until: datetime | None, info: ValidationInfo) -> datetime | None:
        if until and (since := info.data.get("since")):
            from fedmosaic.data.reading.times import seconds  # The readers are slow to import.

            if seconds(until) <= seconds(since):
                raise ValueError("it must be later than since")
        return until

    @classmethod
    def of(cls, fields: Mapping[str, Any], source: str = "The job") -> Self:
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            raise InputError(f"{source} is invalid: {describe_invalid(error)}. Correct it.") from error

    @classmethod
    def from_file(cls, path: str | Path, overrides: Mapping[str, Any]) -> Self:
        """Read a YAML or JSON job file. Paths in it are relative to the file."""
        job = cls.of(read_document(path), source=str(path))
        folder = Path(path).parent
        remote = job.aggregator or overrides.get("aggregator")
        paths = {name: getattr(job, name) for name in ("schema_file", "public", "registry", "aggregator")}
        return cls.of(
            job.model_dump()
            | {"sites": [site if remote else str(folder / site) for site in job.sites]}
            | {name: str(folder / path) for name, path in paths.items() if path and "://" not in path}
            | dict(overrides)
            | {"settings": job.settings | overrides.get("settings", {})}
        )

    @property
    def purpose(self) -> str:
        """What a site's policy must allow under `methods`, and what its owner is asked to approve."""
        return self.method

    @property
    def reading(self) -> ReadOptions:
        return ReadOptions(**{name: getattr(self, name) for name in ReadOptions.model_fields})


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """PyYAML would let the last of two equal keys win, and drop what the first one says."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.YAMLError(f"line {key.start_mark.line + 1} repeats the key {key.value!r}")
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_document(path: str | Path) -> Any:
    """A YAML or JSON file's content."""
    try:
        return yaml.load(Path(path).read_bytes(), _Loader)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from error
    except (yaml.YAMLError, ValueError) as error:  # A date that does not exist is a ValueError.
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}. Correct it.") from error

"""What a method is. A new one subclasses these and registers a `fedmosaic.methods` entry point."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, ValidationError

from fedmosaic.data.schema import Bins, Schema
from fedmosaic.errors import InputError, describe_invalid
from fedmosaic.privacy.floor import Support
from fedmosaic.protocol.offers import Offer, Shape
from fedmosaic.protocol.rows import Rows, SiteView
from fedmosaic.protocol.tasks import AnyTask, Coordinator
from fedmosaic.records import Record


class Summary(Record):
    """What local fitting releases: the per-site part of the reply to a method's `prepare` task."""

    class_rows: Support
    """The site's training rows of each class, those that a cap left out included."""

    @abstractmethod
    def facts(self, schema: Schema) -> dict[str, str]:
        """What it holds, for a person: a caption and a short text for each part."""


class Claims(Summary):
    """A summary that says where the site's rows lie, so that it can be capped and checked."""

    @abstractmethod
    def mass(self) -> float:
        """The rows that it counts for in the model, whatever `class_rows` says."""

    @abstractmethod
    def scaled(self, factor: float) -> Self:
        """The same, counting for fewer rows."""

    @abstractmethod
    def benign_draws(self, schema: Schema, about: int, seed: int) -> Rows:
        """Rows like those that it calls benign, each with the mass that it stands for."""

    @abstractmethod
    def without_benign(self, schema: Schema) -> Sequence[Self]:
        """What is left once all that it calls benign is taken out."""


def class_rows(rows: Rows, schema: Schema) -> NDArray[np.int64]:
    labelled = rows.labelled()
    return np.round(np.bincount(labelled.labels, labelled.mass, len(schema.classes))).astype(np.int64)


@dataclass(frozen=True)
class Scores:
    probabilities: NDArray[np.float32]
    """(rows, classes), true to the real class shares."""
    familiarity: NDArray[np.float32]
    """Each row's log density under the model, in nats."""


class Detector(Record):
    """The learnt part of a model."""

    rounds_by_batch: ClassVar[bool] = False
    """Whether the other rows can change a score's last bits, as with BLAS. Noisy counts then score singly."""

    def foreign_weights(self) -> dict[str, NDArray[Any]] | None:
        """The arrays of a foreign app's model, which only that app can use."""
        return None

    @abstractmethod
    def check(self, schema: Schema) -> None:
        """Raise a ValueError unless shapes and indices fit the schema. Called once, before `score`."""

    @abstractmethod
    def score(self, bins: Bins, schema: Schema) -> Scores:
        """Score a block of rows on the calling thread. A row's result does not depend on the others."""

    @abstractmethod
    def importance(self, schema: Schema) -> NDArray[np.float64]:
        """How much each column matters to the prediction, on any scale that starts at 0."""

    @abstractmethod
    def facts(self, schema: Schema) -> dict[str, str]:
        """What it holds, for a person: a caption and a short text for each part."""


@dataclass(frozen=True)
class Suspects:
    """Rows that may or may not have been at a site."""

    schema: Schema
    bins: Bins
    labels: NDArray[np.int16]


Signals = dict[str, NDArray[Any]]
"""By name, a number for each suspect that tends to be higher if the row was there."""


class Method(Record):
    """A way to train. Its fields are the settings that `--set` takes."""

    tasks: ClassVar[tuple[type[AnyTask], ...]]
    """The site half."""
    detector: ClassVar[type[Detector]]
    needs_labels: ClassVar[bool] = True
    supports_epsilon: ClassVar[bool] = False
    """Whether, given the coordinator's `rho`, it sends only tasks that have a cost."""
    needs_public: ClassVar[bool] = False
    """Whether it carries what it learns, under epsilon, over to the coordinator's `public` rows."""

    masking: bool | None = Field(
        None, description="Secure aggregation. Default: on from three sites up, if the method allows."
    )

    def foreign_app(self) -> str | None:
        """The app that it trains instead of a detector. The steps that need rows are then left out."""
        return None

    def may_mask(self) -> bool:
        """False if it needs each site's own numbers."""
        return True

    @classmethod
    def offers(cls, shape: Shape) -> list[Offer]:
        """The ways in which it would run such a job, the best first. None, if it is not for such data."""
        return [Offer()]

    @abstractmethod
    def prepare(self, coordinator: Coordinator) -> AnyTask:
        """The task for local fitting, whose reply is `Nothing` and a `Summary`."""

    @abstractmethod
    def combine(self, coordinator: Coordinator, summaries: Sequence[Any]) -> Detector:
        """One detector from the sites' summaries, which come in an order that ignores the sites' names."""

    def signals(self, task: AnyTask, sums: Any, own: Any, suspects: Suspects) -> Signals:
        """For `audit-privacy`: what someone who knows the method can read in one reply about each suspect."""
        return {}

    def private_findings(self, tasks: Sequence[AnyTask], site: SiteView, delta: float) -> dict[str, float]:
        """For `audit-privacy`: figures from the rows of a site that answered these tasks alone."""
        return {}


class Vetted(Method):
    """A method whose summaries are `Claims`, unless they hold noise."""

    # Honest sites often differ tenfold, and capping them costs accuracy and shifts the classes' shares.
    max_weight: float = Field(100, ge=1, description="No site counts for more than so many median sites.")
    check_sites: bool = Field(True, description="Look for a summary that passes an attack as benign.")

    def draft(self, coordinator: Coordinator, summaries: Sequence[Any]) -> Detector:
        """A detector from the summaries alone. Real rows would blur what the summaries did to it."""
        return self.combine(coordinator, summaries)


def method_names() -> list[str]:
    return sorted(entry_points(group="fedmosaic.methods").names)


@cache
def find_method(name: str) -> type[Method]:
    for entry in entry_points(group="fedmosaic.methods", name=name):
        method: type[Method] = entry.load()
        return method
    raise InputError(
        f"There is no method {name!r:.40}. Install the package that has it, or choose one of: "
        f"{', '.join(method_names())}."
    )


def configure_method(name: str, settings: Mapping[str, object]) -> Method:
    method = find_method(name)
    try:
        return method.model_validate(settings)
    except ValidationError as error:
        raise InputError(
            f"Bad setting for {name}: {describe_invalid(error)}. It takes: {', '.join(method.model_fields)}."
        ) from error

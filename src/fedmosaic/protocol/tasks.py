"""Typed tasks and replies.

A task is data: a name and validated settings. Its `answer` is the site half, which runs only because the
same class is installed at the site. Each reply has two declared parts. Of the *sums* a coordinator half
sees only the total over the sites, so they can be masked without its knowing. The *own* part is per site.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fedmosaic.data.schema import Bins, Schema
from fedmosaic.errors import FedmosaicError
from fedmosaic.protocol.course import Course
from fedmosaic.protocol.rows import SiteView
from fedmosaic.records import Record


class TaskError(FedmosaicError):
    """A site half cannot answer. The message goes to the job, so it holds no value and no path."""


class Sums(Record):
    """The part of a reply that is added up. Every field is an array; the total has the same class."""


class Nothing(Sums):
    """For a reply that has no sums, or nothing per site."""


Rho = Annotated[float, Field(ge=1e-15, le=1e4)]
"""What a task is to spend."""

S = TypeVar("S", bound=Sums)
P = TypeVar("P", bound=Record)

_UNIT = 2.0**20
_LARGEST = 2.0**52
"""In fixed point. It leaves room to add 2,000 sites' sums in 64 bits."""


def to_fixed(sums: Sums) -> dict[str, NDArray[np.int64]]:
    """The one encoding of sums. Integer addition is exact, so the order of the sites cannot matter."""
    fixed = {name: np.round(values * _UNIT) for name, values in sums}
    if any(np.abs(values).max(initial=0) > _LARGEST for values in fixed.values()):
        raise ValueError("a sum is too large for the fixed-point encoding")
    return {name: values.astype(np.int64) for name, values in fixed.items()}


def from_fixed(kind: type[S], fixed: dict[str, NDArray[np.int64]]) -> S:
    return kind(**{name: values / _UNIT for name, values in fixed.items()})


class Task(Record, Generic[S, P]):
    """Subclass `Task[TheSums, TheOwnPart]`, with the task's settings as fields."""

    kind: ClassVar[str]
    """The task's name on the wire. A method's tasks are named 'method.task'."""
    evades_masking: ClassVar[bool] = False
    """Whether its own part holds what is otherwise a sum. A site that requires masking refuses it."""

    @abstractmethod
    def answer(self, site: SiteView) -> tuple[S, P]:
        """Runs at the site."""

    def cost(self, schema: Schema | None) -> float | None:
        """The rho that answering costs a site, or None if the reply has no guarantee.

        It follows from the settings and the schema alone, and `answer` adds the noise that it pays for.
        A task with a cost is given a view in which no row's fate depends on another's.
        """
        return None

    def fewest_survivors(self) -> int:
        """Above 0, a site answers only under masking, and helps to unmask no total of fewer sites.

        It is for sums whose noise is one site's share of what the total needs.
        """
        return 0

    def foreign_app(self) -> str | None:
        """The app that it runs. That reads the site's files itself, so the task is given no rows."""
        return None

    def at_edge(self, edge: "Coordinator") -> tuple[S, P] | None:
        """Runs at an edge aggregator, to answer as one site. None passes on the total and each own part."""
        return None

    def check(self, sums: S, own: P, schema: Schema) -> None:
        """Runs at the coordinator on each reply. A ValueError leaves that reply out.

        Masked sums are given as zeros of their shapes, and their total is checked afterwards.
        """

    @classmethod
    def parts(cls) -> tuple[type[S], type[P]]:
        generics = (getattr(base, "__pydantic_generic_metadata__", None) for base in cls.__mro__)
        sums, own = next(generic["args"] for generic in generics if generic and generic["origin"] is Task)
        return sums, own


AnyTask = Task[Any, Any]


class Noisy(Record):
    """Subclass `Noisy, Task[...]`, in that order, for a task that is told what to spend."""

    rho: Rho

    def cost(self, schema: Schema | None) -> float:
        return self.rho


class MaybeNoisy(Record):
    """The same, for a task that also serves jobs without epsilon."""

    rho: Rho | None = None

    def cost(self, schema: Schema | None) -> float | None:
        return self.rho


@dataclass(frozen=True)
class Replies(Generic[S, P]):
    total: S
    by_site: dict[str, P]
    """Has a key for each site whose reply counted: EDGE/SITE for one behind an edge aggregator."""


class Coordinator(Protocol):
    """All that a coordinator half can reach."""

    course: Course
    """For the report."""

    @property
    def schema(self) -> Schema: ...

    @property
    def seed(self) -> int: ...

    @property
    def class_weights(self) -> NDArray[np.float64]:
        """The plan's weight for a row of each class while fitting."""

    @property
    def rho(self) -> float | None:
        """What the method's tasks may cost each site in all, the local fit included. None without epsilon."""

    @property
    def public(self) -> Bins:
        """While a method that needs them combines, the rows that the job names as no secret."""

    @property
    def sites(self) -> list[str]:
        """Those that are still in the job. An edge aggregator is one."""

    @property
    def headcount(self) -> int:
        """The sites in the latest total, with those behind an edge aggregator counted singly."""

    @property
    def most_rows(self) -> float | None:
        """The most rows that one site may count for, if any site claims more."""

    @property
    def masking(self) -> bool:
        """Whether sums are masked."""

    def exchange(self, task: Task[S, P], among: Sequence[str] | None = None) -> Replies[S, P]:
        """Send the task to every site of the job, or to some, and wait for their replies."""

    def remember(self, origin: str, state: Record) -> None:
        """Keep a state from which the job can go on if it is killed. `origin` names what it grew from."""

    def recall(self, origin: str, kind: type[P]) -> P | None:
        """The latest state that an interrupted run of this job kept."""

"""The in-process federation, for files or data frames at hand.

Replies pass through the same encoding, policy and floor as those of a site on another machine.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from fedmosaic.data.options import ReadOptions
from fedmosaic.data.table import Table
from fedmosaic.errors import InputError
from fedmosaic.limits import MAX_SITES
from fedmosaic.numerics.kernels import spread
from fedmosaic.protocol.envelopes import Request
from fedmosaic.site.policy import Policy
from fedmosaic.site.site import Site, Source


class LocalFederation:
    """Implements `Federation`. Each site is a path or a data frame; a list of them is given names."""

    run_id = None

    def __init__(
        self,
        sites: Sequence[Any] | Mapping[str, Any],
        policy: Policy,
        site: Callable[[str], Callable[[Source, Policy, Path | None], Site]] = lambda name: Site,
    ) -> None:
        """`site` tells how each name's site is made."""
        if isinstance(sites, str | PathLike) or hasattr(sites, "columns"):
            sites = [sites]
        if not 0 < len(sites) <= MAX_SITES:
            remedy = "Join some, as in a folder" if len(sites) else "Name a file for each"
            raise InputError(f"A job takes 1 to {MAX_SITES} sites, not {len(sites)}. {remedy}.")
        self._data = dict(sites) if isinstance(sites, Mapping) else _named(sites)
        self._sites = {
            name: site(name)(_source(name, data), policy, Path(data) if _is_path(data) else None)
            for name, data in self._data.items()
        }

    @property
    def paths(self) -> list[str]:
        return [str(data) for data in self._data.values() if _is_path(data)]

    def sites(self) -> list[str]:
        return sorted(self._sites)

    def is_edge(self, site: str) -> bool:
        return False

    def describe(self, site: str) -> str:
        return str(self._data[site]) if _is_path(self._data[site]) else site

    def deliver(self, request: bytes, sites: Sequence[str]) -> dict[str, bytes]:
        if not Request.unpack(request).scope:
            return {name: self._sites[name].answer(request) for name in sites}
        # A site per core: BLAS threads on top of that would only fight each other.
        with threadpool_limits(1, "blas"):
            return dict(
                zip(sites, spread(lambda name: self._sites[name].answer(request), sites), strict=True)
            )

    def quorum(self, sites: int) -> int:
        return sites


def _is_path(data: Any) -> bool:
    return isinstance(data, str | PathLike)


def _source(name: str, data: Any) -> Source:
    def read(options: ReadOptions, text: list[str]) -> Table:
        if isinstance(data, Table):
            return data
        if _is_path(data):
            from fedmosaic.data.reading import read_table

            return read_table(Path(data), options, text=text)
        from fedmosaic.data.frames import site_table

        if options != ReadOptions():
            raise InputError(f"{name} is a data frame: reading options are for files. Filter it instead.")
        return site_table(data, name, text)

    return read


def _named(sites: Sequence[Any]) -> dict[str, Any]:
    """A file's name without its endings, with as many of its folders as tell it from the others."""
    paths = [
        Path(data).resolve() if _is_path(data) else Path(f"site-{number}")
        for number, data in enumerate(sites, start=1)
    ]
    for path, times in Counter(paths).items():
        if times > 1:
            raise InputError(f"{path} is given twice, so its rows would count twice. Name it once.")
    stems = [path.with_name(Path(path.name.removesuffix(".gz")).stem or "site") for path in paths]
    depth = 1
    while True:
        for candidates in stems, paths:
            names = ["/".join(path.parts[-depth:]) for path in candidates]
            if len(set(names)) == len(names):
                return dict(zip(names, sites, strict=True))
        depth += 1

"""A site from start to end: enrol, then answer tasks and fetch models until stopped or revoked."""

import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path

from fedmosaic.agent.accounts import report_account
from fedmosaic.agent.enrolment import enrol, enrolment_in
from fedmosaic.agent.link import Link, SiteRevokedError
from fedmosaic.endpoints import serve_health
from fedmosaic.federation.connection import Hello
from fedmosaic.federation.state import holding
from fedmosaic.site.keeper import Keeper
from fedmosaic.site.policy import Policy


def run_site(
    state: Path,
    datasets: Mapping[str, Path],
    policy: Policy,
    *,
    invite: Path | None = None,
    fetch_models: bool = False,
    health: str | None = None,
    metrics_token: str | None = None,
    make_keeper: Callable[[Mapping[str, Path], Policy, Path], Keeper] = Keeper,
) -> None:
    with ExitStack() as resources:
        resources.enter_context(holding(state, "site"))
        # All that can be wrong at the site is found before the invite is spent.
        keeper = make_keeper(datasets, policy, state)
        resources.callback(keeper.close)
        hello = Hello(version=version("fedmosaic"), policy=policy.summary(), datasets=list(datasets))
        link = Link(hello, keeper.answer)
        resources.callback(link.stopping.set)
        if health:
            resources.enter_context(
                serve_health(
                    health, registry=link.metrics.registry, ready=lambda: link.connected, token=metrics_token
                )
            )
        earlier, enrolment = enrolment_in(state), enrol(state, invite)
        if enrolment != earlier:
            keeper.note("enrolment", site=enrolment.site, aggregator=enrolment.url)
        client = enrolment.client(state)
        threading.Thread(
            target=report_account, args=[keeper, link, client], name="account", daemon=True
        ).start()
        if fetch_models:
            from fedmosaic.agent.mirror import Mirror

            mirror = Mirror(client, keeper, state)
            threading.Thread(target=mirror.follow, args=[link], name="models", daemon=True).start()
        try:
            link.run(client)
        except SiteRevokedError:
            keeper.note("revoked", site=enrolment.site)
            raise

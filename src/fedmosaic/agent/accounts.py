"""Telling the aggregator how the site's budget stands. It is only shown: the site alone enforces it."""

import logging

from fedmosaic.agent.link import Link
from fedmosaic.errors import FedmosaicError
from fedmosaic.federation.connection import Client
from fedmosaic.site.keeper import Keeper

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 1
_LAPSE_CHECK_SECONDS = 900


def report_account(keeper: Keeper, link: Link, client: Client) -> None:
    witness, account = keeper.witness, keeper.account()
    while not link.stopping.is_set():
        if account:
            try:
                link.report(account, client)
            except FedmosaicError as error:
                log.debug("The account was not taken. %s", error)
        link.stopping.wait(_PAUSE_SECONDS)
        if witness.news.wait(_LAPSE_CHECK_SECONDS):
            witness.news.clear()
            account = witness.account
        elif account and account.committed != account.spent:
            account = keeper.account() or account

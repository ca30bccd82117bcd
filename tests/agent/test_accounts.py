import threading
from types import SimpleNamespace

from fedmosaic.agent.link import Link
from fedmosaic.federation.connection import Hello
from fedmosaic.privacy.budget import Account, Budget


def test_a_slow_hello_does_not_undo_the_account_that_is_reported_meanwhile():
    link, arrived = Link(Hello(version="test", policy={}), bytes), []
    account = Account(budget=Budget(epsilon=9), delta=1e-5)

    def call(_, path, json):
        if path.endswith("hello"):
            reporting.start()
            reporting.join(0.2)  # Its chance to overtake.
        arrived.append(json["account"])
        return SimpleNamespace(content=b'{"node": 1, "max_reply_bytes": 1}')

    link._client = client = SimpleNamespace(url="https://aggregator.invalid", call=call)
    reporting = threading.Thread(target=link.report, args=[account, client])
    link._connect()
    reporting.join()
    assert arrived == [None, account.model_dump(mode="json")]

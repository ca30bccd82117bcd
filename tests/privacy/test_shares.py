import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fedmosaic.privacy.masking.primitives import combine, split


@pytest.mark.parametrize(("threshold", "holders"), [(2, 3), (5, 9), (13, 25)])
@settings(max_examples=10, deadline=None, derandomize=True)
@given(secret=st.binary(min_size=16, max_size=16))
def test_the_first_shares_and_the_last_give_the_secret_and_fewer_do_not(threshold, holders, secret):
    shares = list(enumerate(split(secret, threshold, holders)))
    assert combine(dict(shares[:threshold])) == secret
    assert combine(dict(shares[-threshold:])) == secret
    assert combine(dict(shares[: threshold - 1])) != secret

"""Keys, masks and shares, on `cryptography` and PyCryptodome's Shamir sharing."""

from collections.abc import Mapping
from functools import cache

import numpy as np
from Crypto.Protocol.SecretSharing import Shamir
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from numpy.typing import NDArray

Words = NDArray[np.uint64]
"""Sums in a row. Arithmetic on them wraps around, which is what makes a mask hide everything."""

SECRET_BYTES = 16
_MODULUS = 2**128 + 2**7 + 2**2 + 2 + 1
"""Of the field that secrets are shared in."""


def derive(secret: bytes, purpose: str, size: int = SECRET_BYTES) -> bytes:
    return HKDF(SHA256(), size, None, f"fedmosaic masking: {purpose}".encode()).derive(secret)


class KeyPair:
    def __init__(self, secret: bytes) -> None:
        self._private = X25519PrivateKey.from_private_bytes(derive(secret, "key pair", 32))
        self.public = self._private.public_key().public_bytes_raw().hex()

    def agree(self, public: str, purpose: str) -> bytes:
        return derive(
            self._private.exchange(X25519PublicKey.from_public_bytes(bytes.fromhex(public))), purpose, 32
        )


def commitment(seed: bytes) -> str:
    return derive(seed, "commitment", 32).hex()


class Masks:
    """Adds masks to words, and takes them off, in place."""

    def __init__(self, words: Words) -> None:
        self._words = words
        self._zeros = bytes(words.nbytes)
        self._buffer = bytearray(words.nbytes + 16)
        self._mask = np.frombuffer(self._buffer, "<u8", len(words))

    def own(self, seed: bytes, *, add: bool) -> None:
        self._apply(derive(seed, "own mask", 32), add)

    def pairwise(self, key: KeyPair, place: int, peers: Mapping[int, str], context: str) -> None:
        """Of each pair, one adds what the other subtracts."""
        for peer, public in peers.items():
            if peer != place:
                self._apply(key.agree(public, f"pairwise mask {context}"), place < peer)

    def _apply(self, key: bytes, add: bool) -> None:
        Cipher(algorithms.AES(key), modes.CTR(bytes(16))).encryptor().update_into(self._zeros, self._buffer)
        (np.add if add else np.subtract)(self._words, self._mask, out=self._words)


def split(secret: bytes, threshold: int, holders: int) -> list[bytes]:
    return [share for _, share in Shamir.split(threshold, holders, secret, ssss=False)]


def combine(shares: Mapping[int, bytes]) -> bytes:
    """From shares by their places in what `split` gave."""
    if list(shares) != list(range(len(shares))):
        return _interpolate(shares)
    bits = np.unpackbits(
        np.frombuffer(b"".join(one[::-1] for one in shares.values()), np.uint8), bitorder="little"
    )
    return bytes(np.bitwise_xor.reduce(_bit_images(len(shares))[bits.view(bool)]))


def _interpolate(shares: Mapping[int, bytes]) -> bytes:
    return Shamir.combine([(place + 1, share) for place, share in shares.items()], ssss=False)


@cache
def _bit_images(count: int) -> NDArray[np.uint8]:
    """What each bit of the first `count` shares adds to the secret. Those serve unless a site is lost.

    The coordinator recovers a secret for every site and sum, and interpolating takes milliseconds each time.
    It is linear, so once for each share will do. A recovered secret is checked against its commitment.
    """
    images = []
    for place in range(count):
        unit = {other: int(other == place).to_bytes(SECRET_BYTES) for other in range(count)}
        image = int.from_bytes(_interpolate(unit))
        for _ in range(8 * SECRET_BYTES):
            images.append(image.to_bytes(SECRET_BYTES))
            image = (image << 1) ^ (_MODULUS * (image >> 127))
    return np.frombuffer(b"".join(images), np.uint8).reshape(-1, SECRET_BYTES)


def in_a_row(sums: Mapping[str, NDArray[np.int64]]) -> Words:
    return np.concatenate([sums[name].ravel() for name in sorted(sums)]).view(np.uint64)


def shaped_like(sums: Mapping[str, NDArray[np.int64]], words: Words) -> dict[str, NDArray[np.int64]]:
    names = sorted(sums)
    parts = np.split(words.view(np.int64), np.cumsum([sums[name].size for name in names])[:-1])
    return {name: part.reshape(sums[name].shape) for name, part in zip(names, parts, strict=True)}

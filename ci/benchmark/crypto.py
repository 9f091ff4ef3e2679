"""ChaCha20-Poly1305 alone: each back end, beside libsodium and intel-ipsec-mb."""

import json
from collections.abc import Iterator

from benchmark.figures import Figure
from benchmark.programs import AEAD_BENCH, output_of


def measure() -> Iterator[Figure]:
    for result in json.loads(output_of(AEAD_BENCH, "--json"))["results"]:
        backend = result["backend"]
        for action, word in (("seal", "encrypting"), ("open", "decrypting")):
            ratio = f"{result[f'{action}_ratio']:.2f} times libsodium's rate"
            yield Figure(
                group=f"Crypto, {word} a packet, by bytes and back end",
                name=f"{result['workload']}: {backend}",
                value=result[f"{action}_ns"],
                unit="ns",
                note=None if backend == "libsodium" else ratio,
            )

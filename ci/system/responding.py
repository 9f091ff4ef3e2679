"""A scripted peer that waits for the gateway to initiate."""

from lab import noise


def respond_until_up(peer, initiation=None):
    """To this initiation or the next, and to any retry, until the gateway uses the new key."""
    peer.accept(initiation)
    while noise.kind_of(message := peer.receive().data) == noise.INITIATION:
        peer.accept(message)
    assert peer.session.open(message) == b""

"""What the tests against strongSwan ask of a tunnel."""

from contextlib import suppress
from pathlib import Path

from lab.addresses import FAMILIES, HOST
from lab.traffic import ping
from lab.wait import PATIENCE, wait_for

# As the gateway is told of them, and as strongSwan is: for IKE, less the group, and for ESP.
CIPHERS = {
    "aes128gcm": ("aes128gcm16-prfsha256", "aes128gcm16"),
    "aes256gcm": ("aes256gcm16-prfsha384", "aes256gcm16"),
    "chacha20poly1305": ("chacha20poly1305-prfsha256", "chacha20poly1305"),
    "aes256cbc_sha256": ("aes256-sha256", "aes256-sha256"),
    "aes256cbc_sha512": ("aes256-sha512", "aes256-sha512"),
    "aes128cbc_sha384": ("aes128-sha384", "aes128-sha384"),
}


def come_up(site, connection):
    """Returns the gateway's state. The far end initiates if the gateway does not."""
    if connection.tunnel.settings.get("initiate") is False and not connection.child_sas():
        connection.initiate()
    wait_for(connection.child_sas, "strongSwan to have keys", 2 * PATIENCE)
    return site.gateway.wait_for_ipsec(connection.name)


def carries(site, connection):
    """Whether the very first ping is answered, from either side and in either family."""
    far = connection.far.namespace
    return all(
        ping(site.host, connection.host[family])
        and ping(far, HOST[family], "-I", connection.host[family])
        for family in FAMILIES
    )


def charon_pids(site):
    def is_charon(pid):
        with suppress(OSError):
            return Path(f"/proc/{pid}/comm").read_text().startswith("charon")

    return list(filter(is_charon, site.box.pids()))


def spis(connection):
    """Of the SAs that the gateway receives under, according to the far end."""
    return {child["spi-out"] for child in connection.child_sas()}


def rekey_from_afar(connection):
    """Returns the new pair of SAs."""
    before = spis(connection)
    connection.rekey("child")
    wait_for(lambda: (now := spis(connection)) and not now & before, "new keys")
    return connection.child_sas()[-1]

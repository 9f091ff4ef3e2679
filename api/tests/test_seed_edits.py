"""The appliance's seed file loses no later change, and holds no template for a secret."""

import pytest

from penstock.appliance.seed import read_seed, store_seed
from penstock.config.problems import ConfigError
from penstock.revisions.configuration import build
from penstock.revisions.store import Authorship

SEED = "host_name: seeded\naddresses: 192.0.2.10/24\ngateway: 192.0.2.1\n"


def test_an_edit_takes_only_the_edited_fields(store, tmp_path):
    def boot(text):
        (tmp_path / "penstock.yaml").write_text(text)
        assert store_seed(tmp_path, store) is None
        system = store.document(store.latest)["system"]
        return system["host_name"], system["addresses"], system["gateway"], system["dns"]

    boot(SEED)
    first = store.document(1)
    live = {"host_name": "live", "addresses": ["198.51.100.2/24"], "gateway": "198.51.100.1"}
    store.append(first, build(first | {"system": live}, store.vault, first), Authorship("a", "b"))
    assert boot(SEED + "dns: 192.0.2.53") == (*live.values(), ["192.0.2.53"])
    assert boot(SEED.replace(".10/", ".11/"))[:3] == ("live", ["192.0.2.11/24"], "192.0.2.1")


def test_a_template_is_no_secret(tmp_path):
    (tmp_path / "penstock.yaml").write_text("secret: ${SETUP_SECRET}")
    with pytest.raises(ConfigError, match="line 1: secret: is a template"):
        read_seed(tmp_path)

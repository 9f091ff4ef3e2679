"""What a list's search box finds."""

from ipaddress import ip_network

import pytest

from penstock.config.blocks import block_of, block_text
from penstock.search import Search

PREFIXES = ["0.0.0.0/0", "10.2.0.0/16", "10.2.3.4/32", "10.3.0.0/16", "fd00::/64"]


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        (" 10.2.255.255\t", {"0.0.0.0/0", "10.2.0.0/16"}),
        ("10.2.3.9/24", {"0.0.0.0/0", "10.2.0.0/16", "10.2.3.4/32"}),
        ("10.2.0.0/15", {"0.0.0.0/0", "10.2.0.0/16", "10.2.3.4/32", "10.3.0.0/16"}),
        ("FD00:0::5", {"fd00::/64"}),
        ("::a02:304", set()),
        ("10.2.", set()),
        ("7", set()),
    ],
)
def test_an_address_finds_the_prefixes_that_it_overlaps(typed, found):
    blocks = [block_of(ip_network(prefix)) for prefix in PREFIXES]
    assert set(map(block_text, Search(typed).overlapping(blocks))) == found


@pytest.mark.parametrize(
    ("typed", "text"),
    [("2001:DB8:0::1", "2001:db8::1"), ("192.0.2.7:51", "192.0.2.7:51"), ("branch", None)],
)
def test_an_endpoint_is_sought_as_the_dataplane_writes_it(typed, text):
    assert Search(typed).in_endpoint == text

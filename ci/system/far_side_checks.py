"""Stock wireguard-go that is given one file after another, as its owner would."""

import re

from api_checks import bring_up


def setting(file, name):
    found = re.search(rf"^{name} = (.*)", file, re.MULTILINE)
    return found and found[1]


def with_line(file, line):
    """In place of the one for the same setting."""
    name = line.partition(" = ")[0]
    assert setting(file, name)
    return re.sub(rf"^{name} = .*", line.strip(), file, flags=re.MULTILINE)


class Branch:
    def __init__(self, site, number, file):
        self.machine = bring_up(site, number, file)
        (self._device,) = (link["ifname"] for link in self.machine.show("link show type tun"))
        self._saved = site.bench.folder / f"{self._device}.conf"
        self.file = file

    def take(self, file):
        self.file = file
        self._saved.write_text(file)
        stripped = self.machine.run("wg-quick", "strip", self._saved).stdout
        self.machine.run("wg", "setconf", self._device, "/dev/stdin", stdin=stripped)
        routes = setting(file, "AllowedIPs").split(", ")
        self.machine.ip(*(f"route replace {prefix} dev {self._device}" for prefix in routes))

    def is_cut_off_from(self, address):
        return self.machine.run("ping", "-c1", "-W0.3", address, check=False).returncode != 0

"""Prometheus and Grafana beside a gateway, each set up with the files that Penstock ships."""

import secrets
import shutil
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import httpx
import yaml

from lab import build
from lab.api import Api
from lab.wait import PATIENCE, wait_for

FILES = Path(__file__).parents[2] / "images/monitoring"
PROMETHEUS, PROMTOOL = build.BUILD / "tools/prometheus", build.BUILD / "tools/promtool"


def _wait_until_answered(process, api, path):
    def is_answered():
        process.require_running()
        with suppress(httpx.TransportError):
            return api.request("GET", path).is_success
        return False

    wait_for(is_answered, path, 4 * PATIENCE)


class Prometheus:
    """On the gateway's archive, of which only the intervals are changed."""

    def __init__(self, gateway, folder, archive=None, machine=None, interval="2s"):
        archive = archive or gateway.api.request("POST", "monitoring/export").content
        machine = machine or gateway.namespace
        ZipFile(BytesIO(archive)).extractall(folder)
        config = yaml.safe_load((folder / "prometheus.yml").read_text())
        config["global"] = dict.fromkeys(config["global"], interval)
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        self.job = config["scrape_configs"][0]
        (self.instance,) = self.job["static_configs"][0]["targets"]
        self.process = machine.spawn(
            PROMETHEUS,
            f"--config.file={folder}/prometheus.yml",
            f"--storage.tsdb.path={folder}/data",
            "--web.listen-address=127.0.0.1:9090",
            "--scrape.discovery-reload-interval=100ms",
        )
        self.api = Api(machine, "http://127.0.0.1:9090")
        _wait_until_answered(self.process, self.api, "/-/ready")

    def query(self, text, **options):
        return self.api.get("query", query=text, **options)["data"]["result"]

    def values(self, text, time):
        return [float(series["value"][1]) for series in self.query(text, time=time)]

    def scrape_after(self, moment):
        """The time of a successful scrape that began later."""

        def later():
            found = self.query("timestamp(penstock_healthy)")
            return next((t for s in found if (t := float(s["value"][1])) > moment), None)

        return wait_for(later, "a scrape")


class Grafana:
    """Only the dashboards' folder differs from the shipped provisioning files."""

    def __init__(self, program, namespace, folder):
        for kind in ("datasources", "dashboards"):
            (folder / kind).mkdir()
        shutil.copy(FILES / "grafana-datasource.yml", folder / "datasources")
        config = yaml.safe_load((FILES / "grafana-dashboards.yml").read_text())
        config["providers"][0]["options"]["path"] = str(FILES)
        (folder / "dashboards/penstock.yml").write_text(yaml.safe_dump(config))
        homes = Path(program).resolve().parents[1], Path("/usr/share/grafana")
        home = next(home for home in homes if (home / "conf/defaults.ini").exists())
        password = secrets.token_hex()
        settings = {
            "GF_PATHS_PROVISIONING": str(folder),
            **{f"GF_PATHS_{k.upper()}": str(folder / k) for k in ("data", "logs", "plugins")},
            "GF_SERVER_HTTP_ADDR": "127.0.0.1",
            "GF_SERVER_HTTP_PORT": "3000",
            "GF_SECURITY_ADMIN_PASSWORD": password,
            "GF_ANALYTICS_REPORTING_ENABLED": "false",
            "GF_ANALYTICS_CHECK_FOR_UPDATES": "false",
            "GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES": "false",
            "GF_PLUGINS_PREINSTALL_DISABLED": "true",
        }
        process = namespace.spawn(program, "server", f"--homepath={home}", env=settings)
        self._api = Api(namespace, "http://127.0.0.1:3000")
        self._api.client.auth = "admin", password
        for path in FILES.glob("*.json"):
            _wait_until_answered(process, self._api, f"/api/dashboards/uid/{path.stem}")

    def dashboard(self, uid):
        return self._api.get(f"/api/dashboards/uid/{uid}")["dashboard"]

    def values(self, text, time):
        source = {"type": "prometheus", "uid": "penstock-prometheus"}
        query = {"refId": "A", "datasource": source, "expr": text, "instant": True}
        end = round(1000 * time)
        body = {"from": str(end - 1000), "to": str(end), "queries": [query]}
        frames = self._api.call("POST", "/api/ds/query", body)["results"]["A"]["frames"]
        columns = [frame["data"]["values"][-1] for frame in frames if frame["data"]["values"]]
        return [value for column in columns for value in column if value is not None]

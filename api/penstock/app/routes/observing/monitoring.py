"""The files for somebody's own Prometheus and Grafana."""

import io
import stat
import time
import zipfile
from importlib.resources import files
from typing import Annotated, Literal

from fastapi import Query, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from pydantic import Field

from penstock.access.tokens import Token
from penstock.app.context import ThisVisit, Visit
from penstock.app.fields import Form
from penstock.app.guard import make_router, needs
from penstock.app.paging import Page
from penstock.app.scrape import CA_FILE, CONFIG_FILE, TOKEN_FILE, Scrape, plan_scrape
from penstock.app.transport.https import is_unconfirmed, uploaded_certificate
from penstock.app.transport.origin import origin_of, own_scheme, parse_origin
from penstock.config.problems import ConfigError, Problem, quote
from penstock.config.values import Name
from penstock.errors import NotFoundError, PenstockError
from penstock.views import View

router = make_router("monitoring")

_RULES_FILE = "penstock-alerts.yml"
_ARCHIVE = "penstock-prometheus.zip"
_DESCRIPTIONS = {
    CONFIG_FILE: "Prometheus: the scrape config for this gateway, without a token",
    _RULES_FILE: "Prometheus: the alert rules",
    "penstock-overview.json": "Grafana dashboard: health, throughput and drops",
    "penstock-pipeline.json": "Grafana dashboard: stages, cores and queues",
    "penstock-peers.json": "Grafana dashboard: peers and their traffic",
    "grafana-datasource.yml": "Grafana provisioning: the data source",
    "grafana-dashboards.yml": "Grafana provisioning: the dashboards' folder",
}
# Read now, since the api can open no file once it has given up root.
# A package built from a copy of api/ alone has none of them.
_PATHS = {name: files("penstock") / "monitoring" / name for name in _DESCRIPTIONS}
_CONTENTS = {name: path.read_bytes() for name, path in _PATHS.items() if path.is_file()}
_URL = "The gateway as Prometheus reaches it. Left out, as this request does."

GatewayUrl = Annotated[str | None, Query(max_length=300, description=_URL)]


class MonitoringFile(View):
    name: str
    description: str


class ScrapeSettings(View):
    url: str
    server_name: str | None = Field(
        description="The name that Prometheus verifies, if the certificate lacks the URL's host."
    )
    trusts: Literal["certificate", "issuer"] | None = Field(
        description="What penstock.crt holds, if it is needed. `issuer` outlasts a renewal."
    )
    is_unconfirmed: bool = Field(description="The certificate may yet be rolled back.")
    obstacle: str | None = Field(description="Why Prometheus could not scrape it.")


class ScrapeRequest(Form):
    url: str | None = Field(default=None, max_length=300, description=_URL)
    token_name: Name = "Prometheus"
    format: Literal["zip", "json"] = "zip"


class ScrapeFiles(View):
    settings: ScrapeSettings
    token: Token
    files: dict[str, str] = Field(description="By name. They go in one folder.")


@router.get("/monitoring", openapi_extra=needs("viewer"))
def list_monitoring_files(visit: ThisVisit) -> Page[MonitoringFile]:
    """The scrape config with its certificate, alert rules, dashboards and provisioning files."""
    items = [MonitoringFile(name=name, description=_DESCRIPTIONS[name]) for name in _CONTENTS]
    if visit.services.self_signed:
        description = "Prometheus: the certificates that verify this gateway"
        items.insert(1, MonitoringFile(name=CA_FILE, description=description))
    return Page[MonitoringFile](items=items)


@router.get("/monitoring/scrape", openapi_extra=needs("viewer"))
def get_scrape_settings(
    request: Request, visit: ThisVisit, url: GatewayUrl = None
) -> ScrapeSettings:
    """How Prometheus will reach and verify this gateway."""
    return _settings(_scrape(request, visit, url), visit)


@router.post(
    "/monitoring/export",
    status_code=201,
    response_model=ScrapeFiles,
    responses={201: {"content": {"application/zip": {}}}},
    openapi_extra=needs("admin"),
)
def export_scrape_files(
    request: Request, visit: ThisVisit, body: ScrapeRequest | None = None
) -> Response:
    """All that Prometheus needs to scrape this gateway, with a new viewer's token, this once."""
    assert visit.caller
    body = body or ScrapeRequest()
    scrape = _scrape(request, visit, body.url)
    if scrape.obstacle:
        raise PenstockError(scrape.obstacle)
    settings = _settings(scrape, visit)
    texts = {
        CONFIG_FILE: scrape.config_file(_shipped(CONFIG_FILE)),
        _RULES_FILE: _shipped(_RULES_FILE).decode(),
    } | ({CA_FILE: scrape.ca_file} if scrape.trusted else {})
    made = visit.services.tokens.create(body.token_name, "viewer", visit.caller)
    visit.detail = f"{made.summary()}, to scrape {scrape.origin}"
    texts[TOKEN_FILE] = f"{made.token}\n"
    if body.format == "json":
        reply = ScrapeFiles(settings=settings, token=Token(**dict(made)), files=texts)
        return JSONResponse(reply.model_dump(mode="json"), 201)
    return Response(_zipped(texts), 201, _saved_as(_ARCHIVE), "application/zip")


@router.get("/monitoring/{name}", response_class=PlainTextResponse, openapi_extra=needs("viewer"))
def get_monitoring_file(
    name: str, request: Request, visit: ThisVisit, url: GatewayUrl = None
) -> PlainTextResponse:
    """One of the files, as a download."""
    content: str | bytes
    if name == CONFIG_FILE:
        content = _scrape(request, visit, url).config_file(_shipped(name))
    elif name == CA_FILE and visit.services.self_signed:
        content = _scrape(request, visit, url).ca_file
    else:
        content = _shipped(name)
    return PlainTextResponse(content, headers=_saved_as(name))


def _shipped(name: str) -> bytes:
    if name not in _CONTENTS:
        raise NotFoundError(f"There is no monitoring file {quote(name)}.")
    return _CONTENTS[name]


def _saved_as(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}


def _scrape(request: Request, visit: Visit, url: str | None) -> Scrape:
    scheme, self_signed = own_scheme(visit), visit.services.self_signed
    origin = parse_origin(url, scheme) if url else origin_of(visit, request.headers.get("host"))
    if origin is None:
        cause = f"must be like {scheme}://gateway.example.net:8443, with IPv6 in brackets"
        raise ConfigError([Problem(("url",), cause)])
    if self_signed and origin.scheme == "http":
        raise ConfigError([Problem(("url",), "must begin with https://, as the gateway speaks it")])
    return plan_scrape(
        origin, self_signed and (uploaded_certificate(visit.services) or self_signed)
    )


def _settings(scrape: Scrape, visit: Visit) -> ScrapeSettings:
    services = visit.services
    return ScrapeSettings(
        url=str(scrape.origin),
        server_name=scrape.server_name,
        trusts="issuer" if scrape.trusted[1:] else "certificate" if scrape.trusted else None,
        is_unconfirmed=bool(scrape.trusted)
        and is_unconfirmed(services, uploaded_certificate(services)),
        obstacle=scrape.obstacle,
    )


def _zipped(texts: dict[str, str]) -> bytes:
    buffer, now = io.BytesIO(), max(time.gmtime()[:6], (1980, 1, 1, 0, 0, 0))  # ZIP's epoch
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in texts.items():
            entry = zipfile.ZipInfo(name, now)
            entry.external_attr = (stat.S_IFREG | (0o600 if name == TOKEN_FILE else 0o644)) << 16
            archive.writestr(entry, text)
    return buffer.getvalue()

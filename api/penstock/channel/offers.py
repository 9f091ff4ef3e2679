"""Checks the api's requests against the declared operations, and runs them."""

import json
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from http import HTTPStatus
from inspect import Signature
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, create_model
from pydantic_core import to_json

from penstock.channel.operations import Operations, declarations
from penstock.config.problems import ConfigError, place_of
from penstock.errors import NotFoundError, PenstockError, describe, log_without_values

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Offer:
    name: str
    signature: Signature
    run: Callable[..., object]

    @cached_property
    def arguments(self) -> type[BaseModel]:
        fields: dict[str, Any] = {
            p.name: (p.annotation, ...) for p in self.signature.parameters.values()
        }
        return create_model(self.name, __config__=ConfigDict(extra="forbid"), **fields)


def offering(operations: Operations) -> Callable[[bytes], bytes]:
    """Only what is declared, whatever else a service has."""
    offers = {
        f"{service}.{name}": _Offer(name, signature, getattr(getattr(operations, service), name))
        for service, name, signature in declarations()
    }
    return partial(_answer, offers=offers)


def _answer(request: bytes, offers: Mapping[str, _Offer]) -> bytes:
    problems: list[object] = []
    try:
        name, arguments = json.loads(request)
        if not (offer := offers.get(name)):
            raise NotFoundError("The agent has no such operation.")
        result = offer.run(**dict(offer.arguments.model_validate(arguments)))
        return to_json([result], bytes_mode="base64") + b"\n"
    except PenstockError as error:
        status, detail = error.status, str(error)
        if isinstance(error, ConfigError):
            problems = [(p.location, p.cause, p.place, p.is_elsewhere) for p in error.problems]
    except ValidationError as error:
        fields = "; ".join(place_of(e["loc"]) for e in error.errors()[:3])
        status, detail = HTTPStatus.BAD_REQUEST, f"The agent refused the request's {fields}."
    except OSError as error:
        status, detail = HTTPStatus.SERVICE_UNAVAILABLE, describe(error)
    except Exception as error:
        log_without_values(log, error)
        status, detail = HTTPStatus.INTERNAL_SERVER_ERROR, "The agent failed; its log says where."
    return json.dumps({"status": status, "detail": detail, "problems": problems}).encode() + b"\n"

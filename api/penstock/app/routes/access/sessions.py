"""The first account, and browser sessions."""

from http import HTTPStatus

from fastapi import Request, Response
from pydantic import Field
from starlette.exceptions import HTTPException

from penstock.access.caller import Role
from penstock.access.throttle import ThrottledError
from penstock.access.users import SESSION_SECONDS, csrf_token_of
from penstock.app.context import ThisVisit, Visit
from penstock.app.fields import Form, Guess, Password
from penstock.app.guard import CSRF_HEADER, SESSION_COOKIE, make_router, needs
from penstock.config.problems import quote
from penstock.config.values import Name
from penstock.errors import ForbiddenError, PenstockError
from penstock.views import View

router = make_router("access")


class Setup(Form):
    secret: Guess = Field(
        description="From the appliance's console, or the state directory's file `setup-secret`."
    )
    name: Name
    password: Password


class Login(Form):
    name: Name
    password: Guess


class PasswordChange(Form):
    old_password: Guess
    new_password: Password


class Session(View):
    name: str
    role: Role
    csrf_token: str = Field(description=f"To be sent as {CSRF_HEADER} with all but GET requests.")


def _session(visit: Visit, cookie: str) -> Session:
    caller = visit.caller = visit.services.users.caller_with(cookie)
    if not caller:
        raise HTTPException(HTTPStatus.UNAUTHORIZED, "The session has ended: log in again.")
    return Session(name=caller.name, role=caller.role, csrf_token=csrf_token_of(cookie))


def _log_in(visit: Visit, name: str, password: str) -> str | None:
    users, throttle = visit.services.users, visit.services.throttle
    known = users.find(name)  # an unknown name may be a password in the wrong box
    try:
        throttle.charge(visit.client, name)
    except ThrottledError:
        visit.detail = f"As {quote(name)}" if known else "Unknown user"
        raise
    if cookie := users.log_in(name, password):
        throttle.refund(visit.client, name)
    else:
        visit.detail = f"Wrong password for {quote(name)}" if known else "Unknown user"
    return cookie


def _open(visit: Visit, request: Request, response: Response, name: str, password: str) -> Session:
    if not (cookie := _log_in(visit, name, password)):
        raise HTTPException(HTTPStatus.UNAUTHORIZED, "The name or the password is wrong.")
    is_https = request.scope["scheme"] == "https"
    response.set_cookie(
        SESSION_COOKIE, cookie, SESSION_SECONDS, secure=is_https, httponly=True, samesite="strict"
    )
    return _session(visit, cookie)


@router.post("/setup", status_code=201, openapi_extra=needs("nobody"))
def set_up(body: Setup, request: Request, response: Response, visit: ThisVisit) -> Session:
    """Makes the first account, an admin, and logs it in."""
    services = visit.services
    if services.users.all():
        raise PenstockError("The first account exists already: log in.")
    services.throttle.charge(visit.client, "")
    if not services.setup.matches(body.secret):
        visit.detail = "Wrong one-time secret"
        raise ForbiddenError(
            "That is not the one-time secret: it is on the appliance's console, and in the state"
            " directory's file `setup-secret`."
        )
    services.throttle.refund(visit.client, "")
    services.users.create(body.name, "admin", body.password, only_if_first=True)
    services.setup.spend()
    visit.detail = f"The first account, {quote(body.name)}"
    return _open(visit, request, response, body.name, body.password)


@router.post("/login", openapi_extra=needs("nobody"))
def log_in(body: Login, request: Request, response: Response, visit: ThisVisit) -> Session:
    """Sets the session's cookie."""
    return _open(visit, request, response, body.name, body.password)


@router.get("/session", openapi_extra=needs("session"))
def get_session(request: Request, visit: ThisVisit) -> Session:
    """Who is logged in."""
    return _session(visit, request.cookies[SESSION_COOKIE])


@router.delete("/session", status_code=204, openapi_extra=needs("session"))
def log_out(request: Request, response: Response, visit: ThisVisit) -> None:
    """Ends this session."""
    visit.services.users.log_out(request.cookies[SESSION_COOKIE])
    response.delete_cookie(SESSION_COOKIE)


@router.post("/session/password", openapi_extra=needs("session"))
def change_password(
    body: PasswordChange, request: Request, response: Response, visit: ThisVisit
) -> Session:
    """Changes one's own password. All one's sessions end, and a new one begins."""
    assert visit.caller
    if not _log_in(visit, visit.caller.name, body.old_password):
        raise ForbiddenError("The old password is wrong.")
    visit.services.users.change(visit.caller.name, password=body.new_password)
    return _open(visit, request, response, visit.caller.name, body.new_password)

"""Which changes need an admin: all but those to what the model marks for operators."""

from penstock.errors import ForbiddenError
from penstock.revisions.difference import Step


def needs_admin(steps: list[Step]) -> bool:
    return any(map(_what_needs_admin, steps))


def require_role(steps: list[Step], is_admin: bool) -> None:
    if not is_admin and (what := next(filter(None, map(_what_needs_admin, steps)), None)):
        raise ForbiddenError(f"Only an admin may change {what}.")


def _what_needs_admin(step: Step) -> str | None:
    for shape in step.shapes:
        if not shape.for_operators:
            return shape.called
    if step.shape.is_all_for_operators:
        return None
    for name, field in step.shape.entry.fields.items():
        # An entry that comes or goes with a field at its default does not touch that field.
        before, after = (side.get(name, field.default) for side in (step.before, step.after))
        if not (field.entries or field.is_all_for_operators or before == after):
            return f"`{name}` of {step}"
    return None

"""The shape of each part of the gateway that the agent keeps at the configuration."""

from collections.abc import Mapping

from penstock.config.advice import Advice
from penstock.config.model import Document


class Subsystem:
    """Belongs to the agent's thread. Making one may find an earlier agent's daemon, but changes
    nothing. Each overrides what it needs."""

    @property
    def events(self) -> list[int]:
        """Descriptors that become readable when `tend` has something to do."""
        return []

    @property
    def is_outdated(self) -> bool:
        """Whether `amend` would now give something else, so that all must be applied again."""
        return False

    def amend(self, document: Document) -> Document:
        """Before the dataplane takes it: adds what is in force, but never stored."""
        return document

    def rename(self, renames: Mapping[str, str]) -> None:
        """Tunnels have new names, here by their old ones. `follow` comes next."""

    def follow(self, document: Document) -> None:
        """After the dataplane has. It starts from any state, and disturbs nothing that is right."""

    def tend(self) -> None:
        """A few times a second, while there is a dataplane."""

    def warnings(self, document: Document) -> list[Advice]:
        return []

    def end(self) -> None:
        """Before the dataplane and its interfaces go. `follow` may begin again."""

    def close(self, *, after_failure: bool) -> None:
        """After the last dataplane has gone."""

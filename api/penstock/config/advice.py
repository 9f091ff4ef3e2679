"""What is valid in a document, but seldom meant or bad for speed."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Advice:
    """A plan shows it as a warning, and the health list while the document is in force."""

    kind: str
    subject: str  # a port's or tunnel's name, or the part of the gateway
    sentence: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.sentence} {self.remedy}"

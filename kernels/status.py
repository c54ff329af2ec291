"""How a fix came out."""

from enum import IntEnum

__all__ = ["Status"]


class Status(IntEnum):
    """The first three come with a position; the others with NaN."""

    OK = 0
    AMBIGUOUS = 1
    POOR_FIT = 2
    TOO_FEW_DELAYS = 3
    IMPOSSIBLE_DELAY = 4
    DEGENERATE = 5
    NO_SOLUTION = 6

    @property
    def label(self) -> str:
        """The name as reports and JSON spell it."""
        return self.name.lower().replace("_", "-")

    @property
    def reason(self) -> str:
        """What it means, for a person."""
        return {
            Status.OK: "the delays fit one position",
            Status.AMBIGUOUS: "positions far apart fit about as well",
            Status.POOR_FIT: "the delays disagree by more than their errors allow",
            Status.TOO_FEW_DELAYS: "too few stations have a delay",
            Status.IMPOSSIBLE_DELAY: "a delay is longer than any path between its stations allows",
            Status.DEGENERATE: "with these errors, the geometry does not pin a position down",
            Status.NO_SOLUTION: "no position within range fits the delays",
        }[self]

"""The things that can be due for a woman."""

from enum import StrEnum


class Step(StrEnum):
    """In the order of urgency."""

    TREAT = "treat"
    """Histology found a lesion that needs treatment."""
    RECALL = "recall"
    REVIEW = "review"
    GLASS = "glass"
    REPEAT = "repeat"
    RETEST = "retest"
    """Her cells are normal, but she has HPV of another type than 16 or 18."""
    TELL = "tell"
    """The result is normal, and she can be told."""
    CLOSED = "closed"
    """Her follow-up has ended."""


FOR_A_REVIEWER = (Step.REVIEW, Step.GLASS)
TO_TELL_HER = (Step.TREAT, Step.RECALL, Step.REPEAT, Step.RETEST, Step.TELL)

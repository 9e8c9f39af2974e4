"""The risk of a slide from release 0.1.0, which stored only an outcome and a priority."""

from edge_app.slide.rule import HIGH_RISK, LOW_RISK, Priority


def assumed_risk(outcome: str, priority: str | None) -> float:
    """The middle of the range that a new slide with this outcome and priority would lie in."""
    if outcome != "review":
        return LOW_RISK / 2
    return (HIGH_RISK + (1 if priority == Priority.HIGH else LOW_RISK)) / 2

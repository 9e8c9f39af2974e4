"""What became of a scan and its woman, as every report and table gives it."""

from edge_app.cases.case import VISITS
from edge_app.cases.scan import Scan
from edge_app.cases.worklist import Entry
from edge_app.store.history import Kind

COLUMNS = (
    *("age", "hpv", "finding", "read_on", "reviewer", "reviewed_at", "note", "endocervical"),
    *("organisms", "final_result", "other_findings", "withdrawn", "next_step", "informed_on"),
    *("retest_on", "colposcopy_on", "histology", "treated_on", "declined_on", "lost_on"),
    "returned_on",
)


def case_facts(scan: Scan, entry: Entry) -> dict[str, str]:
    """By `COLUMNS`; empty where nothing is known. Of each kind of visit, the last."""
    case, plan = entry.case, entry.next
    facts: dict[str, object] = {
        "age": case.age,
        "hpv": case.hpv,
        "final_result": scan.result and scan.result.finding,
        "other_findings": "; ".join(sorted({r.finding for r in scan.standing} - {scan.finding})),
        "withdrawn": "; ".join(sorted({review.finding for review in scan.withdrawn})),
        "next_step": plan.step if plan.due else "none",
        "informed_on": plan.informed and plan.informed.at.date(),
        "retest_on": plan.retest_on,
    }
    if review := scan.deciding:
        facts |= review.model_dump(include={"finding", "reviewer", "note", "endocervical"}) | {
            "read_on": "glass" if review.on_glass else "pictures",
            "reviewed_at": review.reviewed_at.isoformat(timespec="seconds"),
            "organisms": "; ".join(sorted({name for r in scan.standing for name in r.organisms})),
        }
    for visit in case.events(*VISITS):
        facts[f"{visit.kind}_on"] = visit.day
        if visit.kind is Kind.COLPOSCOPY:
            facts["histology"] = visit.value
    return {name: str(facts.get(name) or "") for name in COLUMNS}

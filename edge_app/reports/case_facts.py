"""What became of a scan and its woman, as every report and table gives it."""

from edge_app.cases.case import VISITS
from edge_app.cases.scan import Scan
from edge_app.cases.steps import Step
from edge_app.cases.worklist import Entry
from edge_app.store.history import Kind

COLUMNS = (
    *("finding", "read_on", "reviewer", "reviewed_at", "note", "endocervical", "organisms"),
    *("age", "hpv", "final_result", "other_findings", "withdrawn", "case_result", "next_step"),
    *("informed_on", "retest_on", "colposcopy_on", "histology", "treated_on", "declined_on"),
    *("lost_on", "returned_on"),
)
_STEPS = {
    Step.TREAT: "Treatment",
    Step.RECALL: "Recall, for colposcopy or treatment",
    Step.REVIEW: "Review by a cytologist",
    Step.GLASS: "Review on the glass",
    Step.REPEAT: "A new scan or a new sample",
    Step.RETEST: "A new HPV test",
    Step.TELL: "Tell her that nothing suspicious was found",
    "none": "None",
}


def case_facts(scan: Scan, entry: Entry) -> dict[str, str]:
    """By `COLUMNS`; empty where nothing is known. Of each kind of visit, the last."""
    case, plan = entry.case, entry.next
    facts: dict[str, object] = {
        "age": case.age,
        "hpv": case.hpv,
        "final_result": scan.result and scan.result.finding,
        "other_findings": "; ".join(sorted({r.finding for r in scan.standing} - {scan.finding})),
        "withdrawn": "; ".join(sorted({review.finding for review in scan.withdrawn})),
        "case_result": entry.result,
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


def case_lines(scan: Scan, entry: Entry) -> dict[str, str]:
    """The same in English, under headings. Only what is known."""
    facts = case_facts(scan, entry)
    signed = "by {reviewer}, read on {read_on}, {reviewed_at:.10}".format_map(facts)
    elsewhere = facts["case_result"] if facts["case_result"] != facts["final_result"] else ""
    lines = {
        "Final result": facts["final_result"] and f"{facts['final_result']}, {signed}",
        "Another scan of this code": elsewhere,
        "Other reviewers found": facts["other_findings"],
        "Withdrawn by its reviewer": facts["withdrawn"],
        "Endocervical component": facts["endocervical"],
        "Organisms": facts["organisms"],
        "Reviewer’s note": facts["note"],
        "Age": facts["age"],
        "HPV test": facts["hpv"],
        "Informed": facts["informed_on"],
        "To be retested": facts["retest_on"],
        "Colposcopy": facts["colposcopy_on"] and "{colposcopy_on}, {histology}".format_map(facts),
        "Treated": facts["treated_on"],
        "Declined": facts["declined_on"],
        "Lost to follow-up": facts["lost_on"],
        "Came back": facts["returned_on"],
        "Next step": _STEPS[facts["next_step"]],
    }
    return {name: text for name, text in lines.items() if text}

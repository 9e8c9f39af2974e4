"""Whatever happens at a clinic, in whatever order, each woman has one step, and a safe one."""

import csv
import io
import shutil
import tempfile
from datetime import timedelta
from itertools import count
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from edge_app.cases import actions, worklist
from edge_app.reports.review_file import dump_reviews
from edge_app.stick import layout, slide_copy
from edge_app.store import clock, files
from edge_app.store.backup import back_up, restore
from edge_app.store.reviews import ABNORMAL
from tests.clinic import CLEAR, NOON, Clinic, review_of

CODES = st.sampled_from(["K-1", "k-1", "K-2", "K-3"])
OUTCOMES = st.sampled_from(["review", CLEAR, "inadequate"])
FINDINGS = ["HSIL", "LSIL", "NILM", "NILM", "NILM", "unsatisfactory", "needs-glass", "withdrawn"]
RANDOM = st.randoms(use_true_random=True)  # seeded, but not drawn towards reviewers who agree
STICKS = st.sampled_from(["one", "two"])
ATTENTIONS = st.sampled_from(["inform", "treated", "lost", "CIN3", "awaited", "16/18", "other"])
NORMAL_NEWS = ("tell", "retest")
OPEN_RECALL = ("recall", "treat")


class AnyOrder(RuleBasedStateMachine):
    """Beside the real device, it notes which slides and reviews each place has been given."""

    def __init__(self):
        super().__init__()
        self.folder, self.numbers = Path(tempfile.mkdtemp()), count()
        self.patch, self.now = pytest.MonkeyPatch(), NOON
        self.patch.setattr(clock, "now", lambda: self.now)
        self.patch.setattr(slide_copy, "drawn_files", lambda *_: {})  # pictures take time
        self.patch.setattr("edge_app.reports.slide_files.slide_report", lambda *_: "")
        self.clinic = Clinic(self.folder / "first")
        self.slides, self.said = [], []
        self.holds = {"device": set(), "one": set(), "two": set(), "backup": set()}
        self.back_up()

    def teardown(self):
        self.patch.undo()
        shutil.rmtree(self.folder)

    def here(self):
        return [slide for slide in self.slides if slide.uuid in self.holds["device"]]

    @initialize(outcome=OUTCOMES, random=RANDOM)
    def begin(self, outcome, random):
        for code in ("K-1", "K-2"):
            self.scan(code, outcome, calibrated=True)
            self.review(random, "device")

    @rule(code=CODES, outcome=OUTCOMES, calibrated=st.booleans())
    def scan(self, code, outcome, calibrated):
        self.slides.append(self.clinic.screen(code, outcome, calibrated))
        self.holds["device"].add(self.slides[-1].uuid)

    @precondition(here)
    @rule(data=st.data(), code=CODES, whose=st.sampled_from(actions.Whose))
    def correct(self, data, code, whose):
        self.clinic.correct(data.draw(st.sampled_from(self.here())), code, whose)

    @rule(random=RANDOM, place=st.sampled_from(["device", "device", "one", "two"]))
    def review(self, random, place):
        """Each names any of the earlier ones, also a colleague's, by a clock that is anywhere."""
        if not (seen := [slide for slide in self.slides if slide.uuid in self.holds[place]]):
            return
        slide = random.choice(seen)
        for finding in random.choices(FINDINGS, k=random.randint(1, 4)):
            earlier = [r for r in self.said if r.slide == slide.uuid and random.random() < 0.6]
            more = {"reviewer": random.choice(["R1", "R2"]), "on_glass": random.random() < 0.5}
            more["id"] = f"r{next(self.numbers):015}"
            review = review_of(slide, finding, random.randint(-999, 999), earlier, **more)
            self.said.append(review)
            self.holds[place].add(review.id)
            if place == "device":
                actions.file_review(self.clinic.store, self.clinic.record(slide), review)
            else:
                (self.folder / place / f"review-{review.id}.csv").write_bytes(
                    dump_reviews([review])
                )

    @precondition(here)
    @rule(data=st.data(), what=ATTENTIONS)
    def attend(self, data, what):
        slide = data.draw(st.sampled_from(self.here()))
        if what == "inform":
            self.clinic.inform(slide)
        elif what in ("16/18", "other"):
            self.clinic.type_in(slide, "hpv", what)
        elif self.clinic.entry(slide).step in OPEN_RECALL:
            visit = [what] if what in ("treated", "lost") else ["colposcopy", what]
            self.clinic.follow_up(slide, *visit, day=NOON.date())

    @rule(name=STICKS)
    def plug_in(self, name):
        self.clinic.visit(self.folder / name)
        self.holds["device"] |= self.holds[name]
        self.holds[name] |= self.holds["device"]
        text = (self.folder / name / "papscreen/register.csv").read_text("utf-8-sig")
        told = {
            (row["code"].upper(), row["next_step"]) for row in csv.DictReader(io.StringIO(text))
        }
        assert len(told) == len(dict(told)), "the register gives one code two steps"
        assert files.is_whole(self.folder / name / "papscreen")

    @rule(name=STICKS)
    def empty_at_the_laboratory(self, name):
        """It takes the slides, and leaves their receipt."""
        root = self.folder / name / layout.ROOT
        if arrived := layout.read_stick(root):
            layout.write_receipt(root, arrived)
            shutil.rmtree(root / "slides")

    def known(self):
        return [review for review in self.said if review.id in self.holds["device"]]

    @rule(days=st.integers(-400, 400))
    def jump(self, days):
        self.now = NOON + timedelta(days)

    @rule()
    def back_up(self):
        shutil.rmtree(self.folder / "backup", ignore_errors=True)
        back_up(self.clinic.store, self.folder / "backup")
        self.holds["backup"] = set(self.holds["device"])

    @rule(then=st.none() | STICKS)
    def restore(self, then):
        self.clinic = Clinic(self.folder / f"device-{next(self.numbers)}")
        restore(self.clinic.store, self.folder / "backup")
        self.holds["device"] = set(self.holds["backup"])
        if then:
            self.plug_in(then)

    @invariant()
    def each_woman_has_one_step(self):
        listed = worklist.page(self.clinic.store, "all")
        uuids = [uuid for entry in listed for uuid in entry.case.uuids]
        assert sorted(uuids) == sorted(slide.uuid for slide in self.here())
        assert len({entry.case.code.upper() for entry in listed}) == len(listed)
        indexed = self.clinic.store.query("SELECT upper(code), step FROM worklist")
        assert dict(indexed) == {entry.case.code.upper(): entry.step for entry in listed}

    @invariant()
    def no_abnormal_finding_ends_as_normal_unless_its_reviewer_withdrew_it(self):
        known = self.known()
        for review in (review for review in known if review.finding in ABNORMAL):
            own = (other for other in known if other.reviewer == review.reviewer)
            if not any(review.id in other.replaces for other in own):
                entry = worklist.entry(self.clinic.store, review.slide)
                assert entry.step in OPEN_RECALL or (
                    entry.case.events("treated", "lost") and entry.step not in NORMAL_NEWS
                )

    @invariant()
    def a_lesion_or_hpv_16_18_is_due_until_she_is_treated_or_lost(self):
        for entry in worklist.page(self.clinic.store, "all"):
            if not entry.case.events("treated", "lost"):
                if any(visit.value == "CIN3" for visit in entry.case.events("colposcopy")):
                    assert entry.step == "treat"
                assert entry.case.hpv != "16/18" or entry.step in OPEN_RECALL


TestAnyOrder = AnyOrder.TestCase
TestAnyOrder.settings = settings(max_examples=20, stateful_step_count=25)

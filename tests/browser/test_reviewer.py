import pytest
from playwright.sync_api import expect

from edge_app.reports.review_file import read_reviews
from edge_app.store import reviews
from tests.clinic import AWKWARD_IN_EVERY_WAY, CLEAR, Clinic
from tests.slides import slide_result


@pytest.fixture
def stick(tmp_path):
    return tmp_path / "clé USB #1"


def open_index(window, stick):
    page = window.new_page()
    page.set_viewport_size({"width": 1280, "height": 800})
    page.goto((stick / "papscreen/index.html").as_uri())
    page.wait_for_function("document.querySelector('#cells img')?.naturalWidth")
    return page


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def save(page, stick):
    with page.expect_download() as download:
        page.get_by_role("button", name="Save the review file").click()
    expect(page.locator("dialog[open]")).to_contain_text(download.value.suggested_filename)
    expect(page.locator("dialog[open]")).to_contain_text("papscreen / reviews")
    file = stick / "papscreen/reviews" / download.value.suggested_filename
    download.value.save_as(file)
    page.get_by_role("button", name="Close").click()
    return read_reviews(file)


def test_a_review_by_keyboard_from_the_stick_reaches_the_worklist(clinic, window, stick):
    clear, _ = clinic.screen("K-1", CLEAR), clinic.screen("K-2", priority="low", risk=0.51)
    urgent, gallery = clinic.screen("K-3"), slide_result().gallery
    clinic.visit(stick)
    page = open_index(window, stick)
    assert page.locator("#slides bdi").all_text_contents() == ["K-3", "K-2", "K-1"]
    assert page.locator("#fields img").count() == 2
    page.keyboard.type("R1\n")
    press(page, "Enter", "3", "ArrowRight", "0", "1", "Delete", "r", "Space")
    expect(page.get_by_text("You marked abnormal cells, but gave NILM")).to_be_visible()
    press(page, "ArrowDown", "ArrowDown", "Space", "ArrowUp")
    page.close()

    page = open_index(window, stick)
    expect(page.get_by_role("link", name="K-3")).to_contain_text("R1: Not saved")
    page.get_by_role("button", name="I am R1").click()
    expect(page.get_by_label("LSIL")).to_be_checked()
    page.get_by_label("Candida").check()
    page.get_by_label("Endocervical").select_option("absent")
    page.get_by_role("link", name="K-1").click()
    expect(page.locator("#glass")).to_be_visible()
    page.get_by_label("Send me the glass").check()
    first, second = save(page, stick)
    labels = {gallery[0].id: gallery[0].label, gallery[1].id: "LSIL", gallery[3].id: "not-a-cell"}
    assert (first.slide, first.finding, first.cells) == (urgent.uuid, "LSIL", labels)
    assert (first.organisms, first.endocervical) == (("candida",), "absent")
    assert (second.slide, second.finding, second.reviewer) == (clear.uuid, "needs-glass", "R1")

    assert clinic.visit(stick) == []
    assert clinic.entry(urgent).step == "recall"
    page = open_index(window, stick)
    page.keyboard.type("r1\n")
    expect(page.locator("#slides").get_by_text("Received by the device")).to_have_count(2)
    expect(page.get_by_role("button", name="Save the review file")).to_be_disabled()


def test_awkward_text_is_intact_on_the_stick_and_inert_in_the_file(clinic, window, stick):
    codes = [AWKWARD_IN_EVERY_WAY, "Ñandú 7"]
    for code in codes:
        clinic.screen(code)
    clinic.visit(stick)
    page = open_index(window, stick)
    assert page.locator("#slides bdi").all_text_contents() == codes
    page.keyboard.type('=R "1"; é\n')
    for code in codes:
        expect(page.locator("#code")).to_have_text(code)
        page.get_by_label("NILM (normal)").check()
        page.get_by_label("Note").fill(f"{code},\n{code}")
        page.get_by_label("NILM (normal)").press("n")
    saved = save(page, stick)
    assert [review.note for review in saved] == [f"{code}, {code}" for code in codes]
    assert {review.reviewer for review in saved} == {'=R "1"; é'}
    (file,) = stick.glob("papscreen/reviews/*.csv")
    assert ',"=' not in file.read_text("utf-8") and ",=" not in file.read_text("utf-8")


def test_the_device_serves_the_same_page_and_takes_the_review_at_once(clinic, phone):
    slide, _ = clinic.screen("K-1"), clinic.screen("K-2")
    phone.goto("/slides")
    phone.get_by_role("link", name="Review slides").click()
    phone.get_by_label("Your name").fill("R1")
    phone.locator("[data-label=SCC]").click()
    phone.get_by_label("HSIL").check()
    phone.get_by_role("button", name="Save").click()
    expect(phone.locator("#state")).to_have_text("Received by the device")
    expect(phone.locator("#step")).to_have_text("Recall")
    expect(phone.locator("#code")).to_have_text("K-1")
    expect(phone.get_by_label("HSIL")).to_be_checked()
    (review,) = reviews.of_slide(clinic.store, slide.uuid)
    assert (review.finding, list(review.cells.values())) == ("HSIL", ["SCC"])
    phone.reload()
    expect(phone.get_by_text("That slide is not in this list")).to_be_visible()
    expect(phone.locator("#result")).to_be_hidden()


def test_a_correction_outlasts_a_save_whose_answer_was_lost(clinic, phone):
    slide = clinic.screen("K-1")
    phone.goto(f"/review/?slide={slide.uuid}")
    phone.keyboard.type("R1\n")
    phone.get_by_label("NILM (normal)").check()
    phone.route("/review/", lambda route: (route.fetch(), route.abort()), times=1)
    phone.locator("#save").click()
    phone.locator("#failed button").click()
    assert clinic.entry(slide).step == "tell"
    phone.get_by_label("HSIL", exact=True).check()
    questions = []
    phone.on("dialog", lambda dialog: (questions.append(dialog.type), dialog.accept()))
    phone.reload()
    phone.get_by_role("button", name="I am R1").click()
    phone.locator("#save").click()
    expect(phone.locator("#state")).to_have_text("Received by the device")
    assert [review.finding for review in clinic.entry(slide).case.scans[0].standing] == ["HSIL"]
    assert questions == ["beforeunload"]


def test_an_abnormal_result_is_withdrawn_only_when_confirmed_and_stays_visible(
    clinic, window, stick
):
    slide = clinic.screen("K-1")
    scc = clinic.review(slide, "SCC", minutes=10**7, note="See the third cell")
    clinic.type_in(slide, "age", "41")
    clinic.type_in(slide, "hpv", "other")
    clinic.visit(stick)
    page = open_index(window, stick)
    expect(page.locator("#so-far")).to_contain_text("See the third cell")
    expect(page.locator("#woman")).to_have_text("Age 41HPV, another type")
    page.keyboard.type("R1\n")
    page.get_by_label("NILM (normal)").click()
    page.get_by_role("button", name="Keep it").click()
    expect(page.get_by_label("SCC")).to_be_checked()
    expect(page.get_by_role("button", name="Save the review file")).to_be_disabled()
    page.get_by_role("button", name="Take my result back").click()
    page.get_by_role("button", name="Withdraw it").click()
    expect(page.get_by_label("SCC")).not_to_be_checked()
    (saved,) = save(page, stick)
    assert (saved.finding, saved.replaces) == ("withdrawn", {scc.name: "SCC"})
    clinic.visit(stick)
    page.reload()
    expect(page.locator("#so-far s")).to_have_text("SCC (carcinoma)")
    expect(page.locator("#step")).to_have_text("Awaiting review")
    expect(page.get_by_label("Your name")).to_be_empty()


def test_a_correction_names_a_saved_review_and_a_refused_file_is_not_saved(clinic, window, stick):
    slide = clinic.screen("K-1")
    clinic.visit(stick)
    page = open_index(window, stick)
    page.keyboard.type("R\n")
    page.get_by_label("Unsatisfactory").check()
    page.get_by_label("Your name").fill("R1")
    page.get_by_role("button", name="The drafts under “R” are mine").click()
    (first,) = save(page, stick)
    page.get_by_label("NILM (normal)").check()
    (second,) = save(page, stick)
    assert (first.reviewer, second.replaces) == ("R1", {first.id: "unsatisfactory"})
    for file in stick.glob("papscreen/reviews/*.csv"):
        file.write_bytes(file.read_bytes().replace(b"NILM", b"fine"))
    clinic.visit(stick)
    page.reload()
    expect(page.get_by_role("link", name="K-1")).to_contain_text("Not received: save again")
    expect(page.get_by_text("finding: must be one of")).to_be_visible()
    assert save(page, stick) == [second]
    clinic.visit(stick)
    assert clinic.entry(slide).step == "tell"


def test_reading_the_glass_answers_a_request_and_twins_are_told_apart(clinic, window, stick):
    slide, other = clinic.screen("K-1"), Clinic(stick.with_name("other"), site="Lake")
    clinic.review(slide, "needs-glass")
    other.review(other.screen("K-1"), "LSIL")
    other.visit(stick)
    clinic.visit(stick)
    page = open_index(window, stick)
    expect(page.locator("#twin")).to_be_visible()
    expect(page.locator("#slides small")).to_contain_text(["Hill Clinic · device", "Lake · device"])
    expect(page.locator("#slides a").first).to_contain_text("Awaiting review on the glass")
    page.keyboard.type("R2\n")
    page.get_by_label("NILM (normal)").check()
    page.get_by_label("I read the glass").check()
    expect(page.get_by_label("This answers the request of R1")).to_be_checked()
    save(page, stick)
    clinic.visit(stick)
    assert clinic.entry(slide).step == "tell"


def test_reviewers_who_differ_see_it_in_the_list_above_settled_slides(clinic, window, stick):
    clinic.review(clinic.screen("K-1"), "HSIL")
    clinic.review(slide := clinic.screen("K-2", risk=0.6), "unsatisfactory")
    clinic.review(slide, reviewer="R2", on_glass=True)
    clinic.visit(stick)
    page = open_index(window, stick)
    assert page.locator("#slides bdi").all_text_contents() == ["K-2", "K-1"]
    expect(page.locator("#slides a").first).to_contain_text("Reviewers differ")
    expect(page.locator("#slides a").last).not_to_contain_text("Reviewers differ")
    expect(page.locator("#step")).to_have_text("Repeat")


def test_the_page_says_what_to_do_where_it_cannot_load_its_neighbours(clinic, window, stick):
    clinic.screen("K-1")
    clinic.visit(stick)
    page = open_index(window, stick)
    expect(page.get_by_text("Plug the stick into a computer")).to_be_hidden()
    page.goto((stick / "papscreen/index.html").rename(stick / "alone.html").as_uri())
    expect(page.get_by_text("Plug the stick into a computer")).to_be_visible()
    expect(page.get_by_label("Your name")).to_be_hidden()

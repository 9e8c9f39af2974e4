import pytest
from playwright.sync_api import expect

from edge_app.reports.review_file import read_reviews
from edge_app.store import reviews
from tests.clinic import AWKWARD_CODES, CLEAR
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
    return read_reviews(file)


def test_a_review_by_keyboard_from_the_stick_reaches_the_worklist(clinic, window, stick):
    clear, _ = clinic.screen("K-1", CLEAR), clinic.screen("K-2", priority="low")
    urgent, gallery = clinic.screen("K-3"), slide_result().gallery
    clinic.visit(stick)
    page = open_index(window, stick)
    assert page.locator("#slides bdi").all_text_contents() == ["K-3", "K-2", "K-1"]
    assert page.locator("#fields img").count() == 2
    page.keyboard.type("R1\n")
    press(page, "Enter", "3", "ArrowRight", "0", "1", "ArrowLeft", "Delete", "r", "Space")
    expect(page.get_by_text("You marked abnormal cells, but gave NILM")).to_be_visible()
    press(page, "ArrowDown", "ArrowDown")
    page.close()

    page = open_index(window, stick)
    expect(page.get_by_label("LSIL")).to_be_checked()
    page.get_by_role("link", name="K-1").click()
    expect(page.locator("#glass")).to_be_visible()
    page.get_by_label("Send me the glass").check()
    first, second = save(page, stick)
    labels = {gallery[0].id: gallery[0].label, gallery[1].id: "LSIL", gallery[3].id: "not-a-cell"}
    assert (first.slide, first.finding, first.cells) == (urgent.uuid, "LSIL", labels)
    assert (second.slide, second.finding, second.reviewer) == (clear.uuid, "needs-glass", "R1")

    assert clinic.visit(stick) == []
    assert clinic.entry(urgent).step == "recall"
    page = open_index(window, stick)
    expect(page.locator("#slides").get_by_text("Received by the device")).to_have_count(2)
    expect(page.get_by_role("button", name="Save the review file")).to_be_disabled()


def test_awkward_text_is_intact_on_the_stick_and_inert_in_the_file(clinic, window, stick):
    for code in AWKWARD_CODES:
        clinic.screen(code)
    clinic.visit(stick)
    page = open_index(window, stick)
    assert page.locator("#slides bdi").all_text_contents() == list(AWKWARD_CODES)
    page.keyboard.type('=R "1"; é\n')
    for code in AWKWARD_CODES:
        expect(page.locator("#code")).to_have_text(code)
        page.get_by_label("NILM (normal)").check()
        page.get_by_label("Note").fill(f"{code},\n{code}")
        page.get_by_label("NILM (normal)").press("n")
    saved = save(page, stick)
    assert [review.note for review in saved] == [f"{code}, {code}" for code in AWKWARD_CODES]
    assert {review.reviewer for review in saved} == {'=R "1"; é'}
    (file,) = stick.glob("papscreen/reviews/*.csv")
    assert ',"=' not in file.read_text("utf-8") and ",=" not in file.read_text("utf-8")


def test_the_device_serves_the_same_page_and_takes_the_review_at_once(clinic, phone):
    slide = clinic.screen("K-1")
    phone.goto("/slides")
    phone.get_by_role("link", name="Review slides").click()
    phone.get_by_label("Your name").fill("R1")
    phone.locator("[data-label=SCC]").click()
    phone.get_by_label("HSIL").check()
    phone.get_by_role("button", name="Save").click()
    expect(phone.get_by_text("No slides here.")).to_be_visible()
    (review,) = reviews.of_slide(clinic.store, slide.uuid)
    assert (review.finding, list(review.cells.values())) == ("HSIL", ["SCC"])

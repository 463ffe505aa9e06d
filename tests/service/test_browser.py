"""The page, driven in Chromium against the real command."""

import json
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.service.fhir import PERSON, bundle, condition

CHROMIUM = shutil.which("chromium")
MARKUP = "<img src=x onerror=alert(1)>"

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH")
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=quiet)


@pytest.fixture
def visit(browser, server):
    """Opens a page, and fails the test on a script error or a request to anywhere else."""
    faults, pages = [], []

    def start(path="/", **device):
        pages.append(page := browser.new_page(**device))
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda one: server.url in one.url or faults.append(one.url))
        page.goto(server.url + path)
        return page

    yield start
    for page in pages:
        page.close()
    assert faults == []


def drug(page, name):
    return page.locator(".drug", has=page.locator(".name", has_text=name))


def enter(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Enter")


def upload(page, selector, name, text):
    page.set_input_files(selector, {"name": name, "mimeType": "text/plain", "buffer": text.encode()})


def test_a_drug_lights_its_reasons_and_the_list_follows_the_chart(visit):
    page = visit()
    expect(page.locator("#simulated")).to_be_visible()
    expect(page.locator(".alert.withheld")).to_contain_text("amoxicillin")
    expect(page.locator("#safety .alert.major")).to_contain_text("ibuprofen + warfarin")
    drug(page, "levothyroxine").click()
    expect(page.locator(".visit.lit .chip.lit").first).to_contain_text("Hypothyroidism")
    drug(page, "warfarin").click()
    expect(
        page.locator(".visit.lit", has_text="Visit 2").locator(".chip.lit", has_text="warfarin")
    ).to_be_visible()

    page.get_by_label("Remove Hypothyroidism").click()
    expect(drug(page, "levothyroxine")).to_have_count(0)
    page.get_by_role("button", name="Undo").click()
    expect(drug(page, "levothyroxine")).to_be_visible()
    enter(page, "Add an allergy", "metformin")
    expect(page.locator(".alert.withheld", has_text="metformin")).to_be_visible()
    expect(drug(page, "metformin")).to_have_count(0)

    enter(page, "This visit: age", "400")
    expect(page.locator("#patient-error")).to_contain_text("130")
    expect(page.locator(".drug")).to_have_count(0)


def test_a_patient_is_typed_by_keyboard_alone(visit):
    page = visit()
    expect(drug(page, "warfarin")).to_be_visible()
    page.get_by_role("button", name="New patient").press("Enter")
    page.keyboard.type("hypothy")
    expect(page.get_by_role("option", name="E03.9")).to_be_visible()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("#safety")).to_contain_text("Not checked: allergies")
    expect(drug(page, "levothyroxine")).to_be_visible()
    for _ in range(15):
        if not page.locator(".drug:focus").count():
            page.keyboard.press("Tab")
    page.keyboard.press("Space")
    expect(page.locator(".chip.lit")).to_contain_text("Hypothyroidism")
    expect(drug(page, "levothyroxine")).to_be_focused()


def test_uploads_are_opened_and_their_text_stays_text(visit):
    page = visit()
    expect(drug(page, "warfarin")).to_be_visible()
    upload(page, "#patient-file", "bundle.json", json.dumps(bundle(PERSON, condition("I10"))))
    expect(page.locator("#timeline .chip")).to_have_count(1)
    expect(drug(page, "lisinopril")).to_be_visible()
    record = {"patient_id": MARKUP, "allergies": [MARKUP], "visits": [{"diagnoses": [MARKUP]}]}
    upload(page, "#patient-file", "record.jsonl", json.dumps(record))
    expect(page.locator("#timeline")).to_contain_text(MARKUP)
    expect(page.locator("main img")).to_have_count(0)
    upload(page, "#patient-file", "cut.json", "{")
    expect(page.locator("#patient-error")).to_contain_text("cut.json was not opened")


def test_the_grid_tells_an_alert_from_none_and_from_not_checked(visit):
    page = visit("/#check")
    for name in ("Coumadin", "ibuprofen", "cetirizine", "zorblax"):
        enter(page, "Add a drug to check", name)
    expect(page.locator(".grid tr").nth(1).locator("td")).to_have_text(["?", "", "Major", "·", "?"])
    expect(page.locator("#check-alerts")).to_contain_text("Not checked: zorblax")
    page.get_by_role("button", name="Coumadin and ibuprofen: major").click()
    expect(page.locator("#check-alerts .major summary")).to_be_focused()
    page.get_by_label("Remove ibuprofen").click()
    expect(page.locator("#check-alerts")).to_contain_text("No alerts among what could be checked")
    enter(page, "Add a drug to check", "sildenafil, Imdur")
    expect(page.locator(".grid tr").last.locator("td").nth(4)).to_have_text("Contra")


def test_the_label_follows_the_typing_and_only_a_sound_one_prints(visit):
    page = visit("/#directions")
    direction, button = page.get_by_label("As the prescriber wrote it"), page.locator("#print")
    direction.fill("1 tab po blorf bid")
    expect(page.locator("#sig-source mark")).to_have_text("blorf")
    expect(button).to_be_disabled()
    direction.fill("1 tab po tid")
    expect(page.locator(".words")).to_have_text("Take 1 tablet by mouth 3 times a day.")
    expect(page.locator("#sig-source .role-timing")).to_have_text("tid")
    page.evaluate("() => { window.print = () => { document.title = 'printed' } }")
    button.click()
    expect(page).to_have_title("printed")
    page.emulate_media(media="print")
    expect(page.locator(".schedule td")).to_have_text(["1 tablet", "1 tablet", "1 tablet", "none"])
    expect(page.locator(".schedule")).to_be_visible()
    expect(direction).to_be_hidden()


def test_a_file_is_reviewed_and_downloaded(visit):
    page = visit("/#directions")
    expect(page.locator(".words")).to_be_visible()
    upload(page, "#sig-file", "orders.csv", "rx,sig\n1,1 tab po qd bid\n2,2 puffs bid\n3,blorf\n")
    expect(page.locator("#file-tally")).to_contain_text("1 ok, 2 to review")
    enter(page, "Reword row 1", "1 tab po bid")
    expect(page.get_by_label("Reword row 3")).to_be_focused()
    expect(page.locator("#file-tally")).to_contain_text("2 ok, 1 to review, 1 corrected")
    page.get_by_label("Format").select_option("csv")
    with page.expect_download() as download:
        page.locator("#download").click()
    assert download.value.suggested_filename == "orders-labels.csv"
    assert "1,1 tab po qd bid,1 tab po bid,ok,Take 1 tablet" in Path(download.value.path()).read_text()


def test_each_view_fits_a_tablet(visit):
    page = visit(viewport={"width": 768, "height": 1024}, has_touch=True)
    for view, control in (("Patient", ".drug"), ("Check", "#check-example"), ("Directions", "#sig-drug")):
        page.get_by_role("link", name=view).tap()
        page.locator(control).first.tap()
        assert page.locator(control).first.bounding_box()["height"] >= 44
        assert page.evaluate("document.documentElement.scrollWidth") <= 768


def test_the_page_asks_for_a_token_when_it_is_refused(visit):
    page = visit("/docs")

    def guard(route):
        is_known = route.request.headers.get("authorization") == "Bearer sesame"
        route.continue_() if is_known else route.fulfill(status=401)

    page.route("**/v1/**", guard)
    page.get_by_role("link", name="The page").click()
    enter(page, "Access token", "sesame")
    expect(drug(page, "warfarin")).to_be_visible()


def test_the_api_page_works_offline(visit):
    page = visit("/docs")
    page.get_by_text("/v1/check", exact=True).click()
    page.get_by_role("button", name="Send").click()
    expect(page.locator("details[open] pre")).to_contain_text('"severity": "major"')

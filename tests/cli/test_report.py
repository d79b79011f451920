"""report.html, read as text and in a browser."""

import shutil
import sys
from pathlib import Path

import pytest

from varseg._cli import report

MARKUP = '"><img src=x onerror=document.title=1>{{7}}#.png'


def test_past_the_limit_cards_link_to_their_pictures(command, scan, monkeypatch):
    for k in range(3):
        scan(f"in/{k}.png", k)
    monkeypatch.setattr(report, "MAX_PICTURE_BYTES", 1)
    command("segment in --out out")
    page = Path("out/report.html").read_text("utf-8")
    assert (page.count("<img"), page.count("_overlay.jpg")) == (1, 3)


@pytest.fixture
def browser():
    webdriver = pytest.importorskip("selenium.webdriver")
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver) or sys.platform == "win32":
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in "--headless", "--no-sandbox", "--window-size=1400,900":
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


def test_the_report_in_a_browser(browser, command, scan, save, table):
    truth = scan("in/a.png")
    scan(f"in/{MARKUP}", 1)
    save("in/blank.png", truth & False)
    Path("in/<b>bad.png").write_text("no image")
    command("segment in --out out")
    confidences = {row["file"]: float(row["confidence"]) for row in table() if row["confidence"]}

    browser.get(Path(shutil.copy("out/report.html", "alone.html")).resolve().as_uri())
    names = [link.text for link in browser.find_elements("css selector", "figcaption a")]
    assert names == sorted(confidences, key=confidences.get)
    assert names[0] == "blank.png"
    assert MARKUP in names
    assert browser.title == "varseg report"
    assert browser.find_element("css selector", "li").text.startswith("<b>bad.png: ")
    widths = "Promise.all([...document.images].map(i => i.decode().then(() => i.naturalWidth)))"
    assert browser.execute_script(f"return {widths}") == [256] * 3

    browser.get(Path("out/report.html").resolve().as_uri())
    browser.find_element("link text", MARKUP).click()
    assert browser.execute_script("return document.contentType") == "image/jpeg"

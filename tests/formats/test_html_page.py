from shutil import which

import lxml.html
import pytest

import rolecast
from rolecast import Annotation, Role, Sentence

MARKUP = '"><img src=x onerror=alert(1)></script>'


@pytest.fixture
def page_path(tmp_path):
    role = Role(MARKUP, ((4, 7),))
    sentences = [
        Sentence(f"Ran {MARKUP}", MARKUP, [Annotation(MARKUP, ((0, 3),), (role,))]),
        Sentence("No events."),
        Sentence("Bo fell.", "2", [Annotation("Fall", ((3, 7),), factuality="negated")]),
    ]
    rolecast.write(sentences, tmp_path / "events.html")
    return tmp_path / "events.html"


def test_html_page_escapes_text_and_loads_nothing(page_path):
    page = lxml.html.parse(page_path)
    assert page.xpath("//article/@data-frame") == [MARKUP, "Fall"]
    assert page.xpath("//article//strong/text()") == ["negated"]
    assert page.xpath("//img | //*[@src or @href]") == []
    assert "2 annotations in 3 sentences" in page.find(".//header").text_content()


@pytest.mark.browser
def test_html_page_filters_by_frame(page_path):
    from playwright.sync_api import sync_playwright

    if not which("chromium"):
        pytest.skip("Chromium is not installed.")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=which("chromium")).new_page()
        page.goto(page_path.as_uri())
        assert page.locator("article:visible").count() == 2
        page.select_option("select", "Fall")
        assert page.locator("article:visible").get_attribute("data-frame") == "Fall"

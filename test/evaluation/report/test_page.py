import os
import shutil
import subprocess
from html.parser import HTMLParser

import pytest
from recordings import Exact, path_of, write_rows, write_sequence

from rgbt_tracker_ros.data.sources import find_recordings
from rgbt_tracker_ros.evaluation.evaluate import evaluate

MARKUP = "\"'><img src=x onerror=document.title=1><b>&amp;"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append((self.elements[-1][0] if self.elements else "", data))


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Markup names a sequence, a failed sequence, an attribute and a tracker."""
    root = tmp_path_factory.mktemp("report")
    write_rows(write_sequence(root / "data" / MARKUP, path_of(20, 3)) / f"{MARKUP}.tag", [[1]] * 20)
    write_sequence(root / "data" / f"{MARKUP}bad", labels=path_of(2))
    evaluate(find_recordings(root / "data"), [Exact(name=MARKUP, still=True)], out=root / "out")
    return root / "out" / "report.html"


def check(page):
    assert ("title", "Tracking evaluation") in page.texts
    for place in (("summary", MARKUP), ("td", MARKUP), ("td", f"{MARKUP} (1)"), ("figcaption", MARKUP)):
        assert place in page.texts
    assert any(tag == "li" and f"{MARKUP}bad" in text for tag, text in page.texts)
    assert not {"b", "script", "link", "a"} & {tag for tag, _ in page.elements}
    images = [attributes for tag, attributes in page.elements if tag == "img"]
    assert len(images) == 3
    assert all(image.keys() == {"alt", "src"} and image["src"].startswith("data:image/jpeg") for image in images)
    plots = {attributes["aria-label"] for _, attributes in page.elements if "aria-label" in attributes}
    assert plots == {"Success", "Precision", "Normalised precision", MARKUP}


def test_the_page_is_whole_and_self_contained(report):
    check(Page(report.read_text()))


def test_markup_in_a_name_stays_text_in_a_browser(report, tmp_path):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if not browser:
        pytest.skip("needs Chromium")
    flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)  # Chromium refuses to start its sandbox as root
    command = [browser, *flags, f"--user-data-dir={tmp_path}", "--dump-dom", report.as_uri()]
    check(Page(subprocess.run(command, capture_output=True, text=True, timeout=180, check=True).stdout))

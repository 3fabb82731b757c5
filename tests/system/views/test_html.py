# SPDX-License-Identifier: BSD-2-Clause
"""The HTML report, as a reader meets it in Chromium."""

import platform
import re

import pytest
from pytest import approx
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select

from harness.browser import chromium
from harness.patterns import Patterns
from harness.planted import build_planted
from harness.recording import Context, Entry, Recording, Type
from harness.waiting import wait_for
from harness.workloads import file_offsets
from .subjects import BASE, link, running, save

HOSTILE = "<img src=x onerror=alert(1)><!--<script>&amp;'"


class Page:
    def __init__(self, browser):
        self.browser = browser

    def open(self, path):
        self.browser.get(path.as_uri())

    def one(self, selector):
        return self.browser.find_element("css selector", selector)

    def each(self, selector, expression="element.textContent"):
        return self.browser.execute_script(
            f"return [...document.querySelectorAll(arguments[0])].map(element => {expression})",
            selector)

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def tab_to(self, selector):
        for _ in range(60):
            if self.each(f"{selector}:focus"):
                return
            self.press(Keys.TAB)
        pytest.fail(f"the tab key does not reach {selector}")

    def arrive(self, name):
        wait_for(lambda: self.each("nav [aria-current=page]", "element.hash") == [f"#{name}"], name)

    def go(self, name):
        self.one(f"nav a[href='#{name}']").click()
        self.arrive(name)

    def frame(self, name):
        return self.one(f".flame [aria-label='{name}']")

    def widths(self):
        """Of the flame graph's frames, as shares of the graph."""
        return dict(self.each(".flame [role]", "[element.ariaLabel, element.getBoundingClientRect()"
                                               ".width / element.parentNode.clientWidth]"))

    def column(self, title):
        index = self.each("th").index(title) + 1
        return self.each(f"tbody tr:not(.detail) td:nth-child({index})")


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def exported(tools, profile, *options):
    tools.brprof("export", "--format", "html", "-i", profile, "-o", "report.html", *options)
    return tools.directory / "report.html"


@pytest.fixture(scope="module")
def report(module_tools, walk):
    return exported(module_tools, walk.profile)


@pytest.fixture
def page(browser, report):
    """A script's error or a breach of the policy fails the test."""
    page = Page(browser)
    page.open(report)
    yield page
    assert browser.get_log("browser") == []


def test_opening_view_has_the_hottest_functions_as_text(page, report):
    assert page.column("Function")[0] == "nest"
    assert page.column("Self")[:3] == ["50.0%", "25.0%", "25.0%"]
    assert re.search(r"<main.*50.0% +50.0% +80 .* nest .*</main>", report.read_text(), re.S)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="look-ahead is for x86-64")
def test_findings_head_the_page_and_lead_to_their_code(tools, browser):
    command = (build_planted(tools.directory), "branch=150", "branch_twin=150")
    tools.record("--source", "lookahead", "--frequency", "3999", "--", *command)
    page = Page(browser)
    page.open(exported(tools, tools.profile_path))

    assert page.each("main section", "element.ariaLabel")[0] == "Findings"
    assert page.each(".advice h3")[0].startswith("Unpredictable branch in branch (planted.c:")
    assert page.each(".advice code")[0].startswith("if (items[i] & 1)")
    page.one(".advice h3 a").click()
    page.arrive("code")
    assert browser.get_log("browser") == []

    page.open(exported(tools, tools.profile_path, "--no-source"))
    assert page.each(".advice h3") and not page.each(".advice code")


def test_click_zooms_and_the_weight_can_be_changed(page):
    assert page.widths() == approx(
        {"all": 1, "walk": 1, "main": 1, "nest": 0.5, "often": 0.25, "decide": 0.25}, abs=0.01)
    page.frame("often").click()
    assert page.widths() == approx(dict.fromkeys("all walk main often decide".split(), 1), abs=0.01)
    assert "40 samples, 25.0%" in page.one(".status").text

    page.one(".heading > button").click()
    assert page.widths()["nest"] == approx(0.5, abs=0.01)

    weights = Select(page.one(".heading select"))
    assert [option.text for option in weights.options] == [
        "samples", "branches", "mispredictions", "cycles"]
    weights.select_by_visible_text("mispredictions")
    assert set(page.widths()) == {"all", "walk", "main"}
    assert "10 mispredictions" in page.one(".status").text


def test_search_marks_frames_and_counts_each_stack_once(page):
    page.press("/", "E")
    assert set(page.each(".flame .match")) == {"nest", "often", "decide"}
    assert page.one(".found").text == "75.0% of samples match"
    page.press("(")
    assert not page.each(".flame .match") and page.one(".found").text.startswith("0.0%")


def test_keyboard_alone_zooms_sorts_and_reaches_the_code(page):
    page.tab_to(".flame")
    page.press(Keys.DOWN, Keys.DOWN, Keys.DOWN, Keys.RIGHT, Keys.ENTER)
    assert "nest" not in page.widths() and page.each("[aria-selected=true]") == ["often"]
    page.press(Keys.ESCAPE)
    assert "nest" in page.widths()

    page.tab_to("nav a[href='#loops']")
    page.press(Keys.ENTER)
    page.arrive("loops")
    page.tab_to("th:nth-child(4) button")
    page.press(Keys.ENTER, Keys.ENTER)
    assert page.column("Trips") == ["3.0", "5.0", "-"]

    page.tab_to("tbody a")
    page.press(Keys.ENTER)
    page.arrive("code")
    assert "loop of 3.0 trips" in page.each(".block.chosen")[0]
    page.tab_to(".block[data-block='2']")
    page.press(Keys.ENTER)
    assert any("inner loop" in line for line in page.each("tr.chosen"))


def test_tables_sort_by_number_filter_and_open_into_callers(page):
    page.go("branches")
    header = page.one("th:nth-child(3)")
    for direction in "descending", "ascending":
        header.find_element("tag name", "button").click()
        counts = [int(text) for text in page.column("Taken")]
        assert header.get_attribute("aria-sort") == direction and max(counts) == 480
        assert counts == sorted(counts, reverse=direction == "descending")

    page.one("input").send_keys("decide+0x2")
    assert page.column("Taken %") == ["37.5%"]
    page.one(".opener button").click()
    assert sorted(page.each(".detail td:nth-child(5)")) == ["0.0%", "75.0%"]


def test_graph_has_edges_as_thick_as_their_counts(page):
    page.go("code")
    edges = page.each(".edge", "[+element.dataset.count, "
                               "+element.querySelector('.line').getAttribute('stroke-width')]")
    assert sorted(count for count, _ in edges) == [40, 40, 40, 80, 120, 120, 480]
    thickest = max(thickness for _, thickness in edges)
    assert thickest > 4 and all((thickness - 1) / (thickest - 1) == approx(count / 480)
                                for count, thickness in edges)
    assert len(set(page.each(".block rect", "element.getBoundingClientRect().top"))) == 6


def test_theme_follows_the_system_until_it_is_chosen(page):
    def is_dark():
        colour = page.one("body").value_of_css_property("background-color")
        return int(re.search(r"\d+", colour)[0]) < 128

    for scheme in "dark", "light":
        page.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})
        wait_for(lambda: is_dark() == (scheme == "dark"), scheme)
    page.one("#theme").click()
    assert is_dark()


def test_policy_forbids_the_network_and_other_scripts(page, report):
    assert page.browser.execute_async_script("""
        const [done] = arguments, blocked = new Set();
        document.addEventListener("securitypolicyviolation", (event) => {
            blocked.add(event.effectiveDirective);
            if (blocked.size === 3) done([...blocked].sort());
        });
        fetch("data:,").catch(() => {});
        new Image().src = "data:,";
        document.body.append(Object.assign(document.createElement("script"), { text: "1" }));
    """) == ["connect-src", "img-src", "script-src-elem"]
    assert page.browser.get_log("browser")
    assert not page.each("[src], link") and "Chris Pettitt" in page.each("footer pre")[0]


def test_hostile_names_and_source_stay_text_on_every_page(tools, page):
    source = tools.write(f"{HOSTILE}.c", f"void subject(void) {{}} /* </script>{HOSTILE} */\n")
    program = link(source, tools.directory / HOSTILE)
    start = BASE + file_offsets(program, "subject").start
    tools.check("objcopy", "--redefine-sym", "subject=</script></pre><img>\x1b", program)
    recording = running(program, b"</script><img>\xff")
    recording.host = HOSTILE.encode()
    recording.sample([Entry(start + 1, start, Type.INDIRECT_CALL, mispredicted=True)] * 2,
                     [Context.USER, start, start + 2])

    page.open(exported(tools, save(tools, recording)))
    assert page.browser.title.startswith(r"</script><img>\xff")
    for link_target in page.each("nav a", "element.hash"):
        page.go(link_target[1:])
        assert not page.each("img") and len(page.each("script")) == 3
        assert r"</script></pre><img>\x1b" in page.each("main")[0]
    assert f"/* </script>{HOSTILE} */" in page.each(".listing")[0]


def test_source_can_be_kept_out(tools, walk, report):
    assert "# inner loop" in report.read_text()
    assert "# inner loop" not in exported(tools, walk.profile, "--no-source").read_text()


def test_empty_and_branchless_profiles_open(tools, page, walk):
    page.open(exported(tools, walk.profile, "--comm", "nobody"))
    assert "no stacks" in page.one("main").text

    recording = Recording()
    recording.records = [record for record in walk.recording.records
                         if not getattr(record, "entries", None)]
    page.open(exported(tools, save(tools, recording)))
    assert page.each("nav a") == ["Overview", "Functions", "Code"]
    page.go("code")
    assert page.each(".block") and "call stacks only" not in page.each(".listing")[0]


def test_estimates_are_shown_as_such(tools, page):
    page.open(exported(tools, Patterns(tools).record(200, "four_trips")))
    assert "Est. mispredicted" in page.each(".facts dt")
    page.go("mispredictions")
    assert float(page.column("Est. missed")[0].rstrip("%")) == approx(30, abs=5)
    page.go("code")
    assert "Est. missed" in page.each("th") and "Mispredicted" not in page.each("th")
    assert any(re.match(r"loop, est\. trips 1: 2\d%, 2: ", text) for text in page.each(".caption"))

"""The side-by-side page, in a real browser: make test-browser"""

import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import permutations
from threading import Thread

import pytest
from playwright.sync_api import expect

from docs import source
from docs.page.assemble import PLUMBING, assemble
from docs.page.browser import chromium
from docs.source import ROOT, SCRIPTS

PAGE = ROOT / "docs/index.html"
# For each side, every line's number, text, place, and whether it is marked as changed.
COLUMNS = """() => ["left", "right"].map((side) => [...document.querySelectorAll(`main .${side}`)].map((node) => ({
    number: Number(node.dataset.number ?? 0), text: node.querySelector("code")?.textContent,
    x: node.offsetLeft, y: node.offsetTop, changed: Boolean(node.closest(".change")),
})))"""
UNFOLD = "document.querySelectorAll('details').forEach((fold) => fold.open = true)"
# Whether a line is on the screen, and not under the header.
IN_SIGHT = """(node) => {
    const { x, y, height } = node.getBoundingClientRect();
    return [y + 1, y + height - 1].every((at) => node.contains(document.elementFromPoint(x + 1, at)));
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Opens an address in a new tab. A script's error, or a request for anything but the page, fails the test."""
    pages, faults = [], []

    def visit(address="", url=None, width=1280, height=600, **options):
        url = url or PAGE.as_uri()
        page = browser.new_page(viewport=dict(width=width, height=height), **options)
        pages.append(page)
        page.set_default_timeout(10_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url.split("#")[0] == url or faults.append(request.url))
        page.goto(url + address)
        return page

    yield visit
    for page in pages:
        page.close()
    assert faults == []


def go(page, address):
    """Changes the address, and waits until the page has answered."""
    page.evaluate("(to) => new Promise((done) => { onhashchange = () => done(); location.hash = to; })", address)


def formula(page, label):
    return page.locator(f'main .right[data-label="{label}"]')


def expect_pair(page, left, right):
    expect(page.get_by_label("Left script")).to_have_value(left)
    expect(page.get_by_label("Right script")).to_have_value(right)


@pytest.mark.parametrize("address", ["", "#"])
def test_it_opens_at_the_change_that_double_dqn_makes(visit, address):
    page = visit(address)
    expect_pair(page, "dqn", "double_dqn")
    assert formula(page, "DOUBLE-target").evaluate(IN_SIGHT)
    assert not page.locator("main .change .cell").first.evaluate(IN_SIGHT)  # the docstring
    assert "argmax" in formula(page, "DOUBLE-target").locator("mark").all_text_contents()
    assert "".join(page.locator('.left[data-label="DQN-target"] mark').all_text_contents()).endswith("max_a")
    expect(page.get_by_role("status", include_hidden=True)).to_be_empty()


def test_every_pair_shows_both_scripts_whole_and_aligned(visit):
    page = visit()
    for pair in permutations(SCRIPTS, 2):
        go(page, "/".join(pair))
        expect_pair(page, *pair)
        page.evaluate(UNFOLD)
        columns = page.evaluate(COLUMNS)
        for script, column in zip(pair, columns, strict=True):
            shown = [(cell["number"], cell["text"]) for cell in column if cell["number"]]
            assert shown == list(enumerate(source.source(f"{script}.py").splitlines(), start=1))
        for left, right in zip(*columns, strict=True):
            assert left["y"] == right["y"] and left["x"] < right["x"]
            assert left["changed"] or left["text"] == right["text"]


def test_identical_lines_and_the_plumbing_unfold(visit):
    page = visit("#dqn/ddpg")
    for text in ("def mlp(", PLUMBING):
        line = page.locator(".right.cell", has_text=text)
        expect(line).to_be_hidden()
        page.locator("details", has=line).locator("summary").click()
        expect(line).to_be_visible()
    assert page.locator("details:not(:last-child) .change").count() == 0


def test_every_label_leads_to_its_line_its_explanation_and_its_test(visit):
    page, tests = visit(), source.tested()
    for label, place in source.computed().items():
        go(page, label)
        if place.file.startswith("experiments/"):
            assert f"def {place.function.split('.')[-1]}(" in page.get_by_role("dialog").inner_text()
        else:
            line = page.locator(f'main [data-label="{label}"][data-number="{place.line}"]').first
            assert line.evaluate(IN_SIGHT), label
            go(page, line.locator(".explanation").get_attribute("href"))
        assert page.locator("dialog[open] .prose mark").first.inner_text() == label
        go(page, page.locator("dialog .test").get_attribute("href"))
        assert f"def {tests[label].function}(" in page.get_by_role("dialog").inner_text()


def test_served_alone_with_back_and_forward(visit, tmp_path):
    (tmp_path / "project").mkdir()
    shutil.copy(PAGE, tmp_path / "project")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        page = visit("#PER-weight", f"http://127.0.0.1:{server.server_port}/project/")
        server.shutdown()
    expect_pair(page, "dqn", "per_dqn")
    page.get_by_role("link", name="Test of PER-weight").click()
    expect(page.get_by_role("dialog")).to_contain_text(source.tested()["PER-weight"].function)
    assert page.url.endswith("#dqn/per_dqn/PER-weight/test")
    page.get_by_role("dialog").get_by_role("link", name="Explanation").click()
    expect(page.get_by_role("dialog")).to_contain_text("docs/per_dqn.md")
    assert page.locator("[href]:not([href^='#'], [href^='data:']), [src]").count() == 0
    page.get_by_role("button", name="Close").click()
    page.get_by_label("Right script").select_option("ddpg")
    page.get_by_role("button", name="Swap").click()
    expect_pair(page, "ddpg", "dqn")
    assert page.url.endswith("#ddpg/dqn")
    page.go_back()
    page.go_back()
    expect_pair(page, "dqn", "per_dqn")
    assert formula(page, "PER-weight").evaluate(IN_SIGHT)
    page.go_back()
    expect(page.get_by_role("dialog")).to_be_visible()
    page.go_forward()
    expect(page.get_by_role("dialog")).to_be_hidden()


def test_a_label_inside_a_fold_unfolds_it(visit):
    page = visit()
    expect(formula(page, "DQN-sync")).to_be_hidden()
    for _ in range(2):  # the second click leaves the address as it is
        page.locator("header").get_by_role("link", name="DQN-sync").click()
        expect(formula(page, "DQN-sync")).to_be_in_viewport()
        page.locator("details[open] summary").click()


def test_an_unknown_address_says_what_it_shows(visit):
    page = visit()
    for address, pair, notice in [
        ("nothing", ("dqn", "double_dqn"), "no “nothing”, so it shows DQN beside Double DQN"),
        ("constructor", ("dqn", "double_dqn"), "no “constructor”"),
        ("%E0%", ("dqn", "double_dqn"), "no “%E0%”"),
        ("ddpg/ddpg", ("dqn", "double_dqn"), "no “ddpg/ddpg”"),
        ("ddpg/per_dqn/PER-nothing", ("ddpg", "per_dqn"), "no “PER-nothing”"),
        ("ddpg/dqn/PER-weight", ("dqn", "per_dqn"), "PER-weight is in neither"),
    ]:
        go(page, address)
        expect_pair(page, *pair)
        expect(page.get_by_role("status")).to_contain_text(notice)
    go(page, "dqn/ddpg")
    expect(page.get_by_role("status", include_hidden=True)).to_be_empty()


def test_by_keyboard_alone(visit):
    page = visit()

    def tab_to(target):
        for _ in range(60):
            page.keyboard.press("Tab")
            if target.evaluate("(node) => node === document.activeElement"):
                return
        pytest.fail(f"Tab never reaches {target}")

    tab_to(page.get_by_label("Right script"))
    page.keyboard.press("ArrowDown")
    expect(formula(page, "NSTEP-target")).to_be_visible()
    tab_to(page.locator("summary").first)
    page.keyboard.press("Enter")
    expect(page.locator("details .cell").first).to_be_visible()
    tab_to(link := page.get_by_role("link", name="Test of NSTEP-target"))
    assert link.evaluate(IN_SIGHT)
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(link).to_be_focused()
    assert page.url.endswith("#dqn/nstep_dqn/NSTEP-target")


def test_a_selection_stays_in_its_column(visit):
    page = visit()
    page.locator('.left[data-label="DQN-target"] code').hover(position=dict(x=1, y=8))
    page.mouse.down()
    page.locator('.left[data-label="DQN-loss"] code').hover()
    page.mouse.up()
    selected = page.evaluate("getSelection().toString()")
    assert selected.count("def update(") == 1 and "DOUBLE-target" not in selected


def luminance(colour):
    channels = [int(value) / 255 for value in colour.removeprefix("rgb(").removesuffix(")").split(",")]
    linear = [value / 12.92 if value <= 0.04045 else ((value + 0.055) / 1.055) ** 2.4 for value in channels]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_has_the_contrast_that_wcag_asks_for(visit, scheme):
    page = visit("#dqn/ddpg/DDPG-critic/explanation", color_scheme=scheme)
    colours = page.evaluate("""() => {
        const behind = (node, { backgroundColor } = getComputedStyle(node)) =>
            backgroundColor.startsWith("rgba") ? behind(node.parentElement) : backgroundColor;
        const nodes = [...document.querySelectorAll("body :not(script, option)")].filter((node) => node.textContent);
        return [...new Set(nodes.map((node) => `${getComputedStyle(node).color} on ${behind(node)}`))];
    }""")
    assert len(colours) > 10
    for pair in colours:
        text, paper = (luminance(colour) + 0.05 for colour in pair.split(" on "))
        assert max(text / paper, paper / text) >= 4.5, pair
    paper = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (luminance(paper) > 0.5) == (scheme == "light")


def test_a_phone_never_scrolls_sideways(visit):
    page = visit("#DQN-sync", width=360, height=640)
    assert formula(page, "DQN-sync").evaluate(IN_SIGHT)
    for address in [*(f"dqn/{script}" for script in SCRIPTS[1:]), "x" * 200, "DDPG-actor/test", "DDPG-act/explanation"]:
        go(page, address)
        page.evaluate(UNFOLD)
        widths = "(nodes) => nodes.map((node) => node.scrollWidth - node.clientWidth)"
        assert page.locator("html, dialog, #body").evaluate_all(widths) == [0, 0, 0], address
    assert formula(page, "DDPG-act").bounding_box()["width"] > 300


def test_source_text_stays_text(visit, tmp_path, monkeypatch):
    odd = "</script><b>&amp; & <!-- <script> $data 𝒩 θ̂"
    for folder in ("docs", "tests", "experiments"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("fixtures", "figures"))
    for script in SCRIPTS:
        shutil.copy(ROOT / f"{script}.py", tmp_path)
    for name, old, new in [
        ("dqn.py", PLUMBING, f'x = "{odd}", 1\n{PLUMBING}'),
        ("double_dqn.py", PLUMBING, f'x = "{odd}", 2\n{PLUMBING}'),
        ("double_dqn.py", "[DOUBLE-target]  ", f"[DOUBLE-target]  {odd}"),
        ("tests/test_dqn_maths.py", "[DOUBLE-target]  ", f"[DOUBLE-target]  {odd}"),
        ("docs/double_dqn.md", "\n", f"\n\nA {odd.replace('&amp;', '&amp;amp;')}\n"),
    ]:
        (tmp_path / name).write_text((tmp_path / name).read_text().replace(old, new, 1))
    monkeypatch.setattr(source, "ROOT", tmp_path)
    (tmp_path / "index.html").write_text(assemble())
    page = visit(url=(tmp_path / "index.html").as_uri())
    line = page.locator("main .right", has_text='x = "')
    assert (line.text_content(), line.locator("mark").text_content()) == (f'x = "{odd}", 2', "2")
    assert odd in formula(page, "DOUBLE-target").text_content()
    for part in ("explanation", "test"):
        go(page, f"DOUBLE-target/{part}")
        assert odd in page.locator("#stated").text_content() and odd in page.locator("#body").text_content()
        assert page.locator(":not(summary) > b").count() == 0

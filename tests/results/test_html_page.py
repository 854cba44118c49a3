"""The HTML report, in a real browser that loads only the written file."""

import pytest
from doubles.sessions import failed_case, session_of, timed_case
from msgspec.structs import replace
from playwright.sync_api import sync_playwright
from programs import program

import benchtui
from benchtui.results.session.model import Comparison
from benchtui.spec.profile import Flops
from benchtui.spec.records import Memory
from benchtui.spec.warnings import Notice
from benchtui.view.export.files import export_session
from benchtui.view.html.render import comparison_page

MARKUP = '"></title></pre><img src=x><script>document.title = "ran"</script>{{ 7 * 7 }}'
# Chromium would otherwise call its maker's services as it starts.
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


def sweep():
    cases = [
        replace(
            timed_case(str(n), (0.9 * time_s, time_s, 1.1 * time_s), batch_size=batch),
            flops=Flops(total=400, groups={"attention_scores": 100, "ffn_matmul": 300}),
            memory=Memory(weights_bytes=2**20, activations_bytes=batch * 2**20),
        )
        for n, (batch, time_s) in enumerate([(2, 0.5), (10, 2.0), (1, 0.09)], 1)
    ]
    session = session_of(*cases, failed_case("4", "out_of_memory", "It took 9 GiB", batch_size=64))
    interval = {"ci_low": 3.5, "ci_high": 4.5, "verdict": "slower", "paired": True}
    return replace(
        session, comparisons=[Comparison(baseline="1", candidate="2", ratio=4, **interval)]
    )


@pytest.fixture(scope="module")
def browser():
    path = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def open_page(browser, tmp_path):
    """Fails the test if the page asks for another file, or if the browser complains."""
    path, requests, complaints = tmp_path / "report.html", [], []
    page = browser.new_page(offline=True)
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)

    def open_page(shown):
        if isinstance(shown, str):
            path.write_text(shown)
        else:
            export_session(shown, "html", path)
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert (requests, complaints) == ([path.as_uri()], [])


def test_it_shows_the_verdict_the_failure_and_the_environment(open_page):
    page = open_page(sweep())
    assert "4.00x slower" in page.inner_text("#verdicts")
    assert "It took 9 GiB" in page.inner_text("#failures")
    assert "A CPU" in page.inner_text("#environment")
    assert not page.is_visible("#case-2")
    page.click("tbody a:text-is('2')")
    assert "95% interval" in page.inner_text("#case-2")


def test_the_table_sorts_by_value_with_the_unknown_last(open_page):
    page = open_page(sweep())
    for heading, order in (("median", "3124"), ("median", "2134"), ("batch", "3124")):
        page.click(f"th button:text-is('{heading}')")
        assert "".join(page.locator("tbody td:first-child").all_inner_texts()) == order


def test_the_marks_lie_where_the_figures_say(open_page):
    page = open_page(sweep())

    def boxes(selector):
        extents = "all => all.map(mark => [mark.getBBox().x, mark.getBBox().width])"
        return page.eval_on_selector_all(selector, extents)

    half, two, _ = (x + width / 2 for x, width in boxes("#times .rows circle"))
    assert two == pytest.approx(4 * half, rel=0.01)
    (x, width), latency = boxes("#times .rows .interval")[0], sweep().cases[0].latency
    ends = [half * end / 0.5 for end in (latency.ci_low_s, latency.ci_high_s)]
    assert [x, x + width] == pytest.approx(ends, rel=0.01)
    (_, scores), (_, matmul), *_ = boxes("#flops rect")
    assert matmul == pytest.approx(3 * scores, rel=0.01)
    (_, weights), (_, activations), *_ = boxes("#memory rect")
    assert activations == pytest.approx(2 * weights, rel=0.01)
    assert len(boxes(".sweep circle")) == 3


def test_it_follows_the_readers_theme_and_fits_a_phone(open_page):
    page, papers = open_page(sweep()), []
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        papers.append(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert papers == ["rgb(255, 255, 255)", "rgb(17, 21, 27)"]
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 380


@pytest.mark.parametrize("compared", [False, True])
def test_a_users_text_stays_text(open_page, compared):
    timed = replace(
        timed_case(model=MARKUP),
        warnings=[Notice("odd", MARKUP)],
        flops=Flops(total=1, groups={MARKUP: 1}),
    )
    failed = replace(failed_case(MARKUP, reason=MARKUP), log=MARKUP)
    session = session_of(timed, failed, name=MARKUP, cpu=MARKUP)
    found = benchtui.compare(session, session)
    page = open_page(comparison_page(found, MARKUP, session, session) if compared else session)
    assert page.title() == f"{MARKUP} - benchtui"
    assert MARKUP in page.inner_text("tbody")
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)

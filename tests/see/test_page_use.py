"""The page can be used with a plain mouse, on a small screen, and through a link."""

import pytest

from see import logs
from see.pages import colours, column, exact, point
from support import new_folder

BANDS = [f"c{number}" for number in range(7)]
# Of the timeline's rows, in a tall window.
AXIS, STEPS = 330, 352


def shown(page):
    return page.inner_text("#timeline .range")


@pytest.mark.parametrize("grouping", ["By site", "By category"])
def test_a_key_hides_its_band(show, leak, grouping):
    page = show(leak.log)
    page.click(f"#timeline >> text={grouping}")
    assert "c0" in colours(page, BANDS)
    page.click("#timeline .key")
    assert "c0" not in colours(page, BANDS) and colours(page, BANDS)
    page.click("#timeline .key")
    assert "c0" in colours(page, BANDS)


DRAWN_WORDS = """async () => {
  const words = [];
  CanvasRenderingContext2D.prototype.fillText = (text) => words.push(text);
  [...document.querySelectorAll("#timeline button")].find((it) => it.innerText === "Time").click();
  await new Promise((drawn) => setTimeout(drawn, 300));
  return words;
}"""


def test_the_chart_labels_the_peak_and_the_failure(show, oom):
    labels = {
        words.split(":")[0].split()[0] for words in show(oom.log).evaluate(DRAWN_WORDS) if words
    }
    assert {"Peak", "Out"} <= labels


def test_a_click_zooms_to_a_step_a_drag_pans_and_a_double_click_keeps_the_moment(show):
    page = show(logs.write_log(new_folder() / "run.ndjson", logs.steps(10), pid=7))
    page.mouse.click(*point(page, 0.35, STEPS))
    assert shown(page) == "0.2400 ms to 0.3200 ms"

    page.mouse.move(*point(page, 0.75, AXIS))
    page.mouse.down()
    page.mouse.move(*point(page, 0.25, AXIS), steps=3)
    page.mouse.up()
    assert [float(it.split()[0]) for it in shown(page).split(" to ")] == pytest.approx(
        [0.28, 0.36], abs=0.001
    )

    page.mouse.click(*point(page, 0.1))
    chosen = page.inner_text("#moment h2")
    page.mouse.dblclick(*point(page, 0.8))
    assert (shown(page), page.inner_text("#moment h2")) == ("The whole run", chosen)


def test_the_finding_that_is_clicked_stays_where_it_is(show, oom):
    page = show(oom.log, "--top", 20, size=(1280, 800))
    titles = page.locator(".finding .title")
    titles.first.click()
    titles.nth(3).scroll_into_view_if_needed()
    before = titles.nth(3).bounding_box()["y"]
    titles.nth(3).click()
    assert titles.nth(3).bounding_box()["y"] == pytest.approx(before, abs=2)


@pytest.mark.parametrize("name", ["leak", "oom"])
def test_a_laptops_first_screen_has_the_largest_holders(show, request, name):
    page = show(request.getfixturevalue(name).log, size=(1280, 800))
    third = page.locator("#moment tbody tr").nth(2).bounding_box()
    assert third["y"] + third["height"] <= 800


@pytest.mark.parametrize("width", [1024, 420])
def test_the_numbers_stay_in_sight_on_a_narrow_screen(show, leak, width):
    page = show(leak.log, size=(width, 800))
    for card in ("moment", "sites"):
        table = page.locator(f"#{card} .table")
        assert table.evaluate("it => it.scrollWidth <= it.clientWidth + 1")
        assert table.locator("td.number:visible").count() > 3
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_view_outlasts_another_rank_and_a_reload(show):
    page = show(logs.ranks(new_folder(), 3))
    page.click("#sites th >> text=Site")
    page.click("#flame >> text=Allocated")
    page.click("text=Skip idle")
    page.click("[aria-label='Zoom in']")
    page.click("#timeline .key >> nth=1")

    def view():
        pressed = page.locator(".choice [aria-pressed=true]").all_inner_texts()
        return shown(page), pressed, column(page, "sites", "Site")[:12]

    first = view()
    page.select_option("select", index=2)
    assert view() == first
    page.locator("#timeline canvas").scroll_into_view_if_needed()
    page.mouse.click(*point(page, 0.3))
    alive, hidden = (
        exact(page, "moment"),
        page.locator(".key[aria-pressed=false]").all_inner_texts(),
    )
    page.wait_for_timeout(500)  # the address is written a moment later
    page.reload()
    assert (view(), exact(page, "moment")) == (first, alive)
    assert page.locator(".key[aria-pressed=false]").all_inner_texts() == hidden
    assert page.input_value("select").startswith("Rank 2")


def test_a_mangled_link_opens_the_usual_view(show, leak):
    page = show(leak.log)
    usual = page.inner_text("main")
    fragment = "#view=9&at=x@y&zoom=9-1&finding=-4&by=<b>&sort-sites=?&site=no"
    page.evaluate("it => history.replaceState(null, '', it)", fragment)
    page.reload()
    assert page.inner_text("main") == usual

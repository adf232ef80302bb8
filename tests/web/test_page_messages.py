"""Each message is in view, beside its cause, true, and in the page's own words."""

import pytest
from helpers import picture, save_pictures
from media.makers import encoded
from playwright.sync_api import expect
from web.making import serving
from web.pages import add_filter, column, drop, expect_tiles, prompts_box, save_as, tile

COPY = """async ([text, png]) => {
  const item = { "image/png": new Blob([new Uint8Array(png)], { type: "image/png" }) };
  if (text) item["text/plain"] = new Blob([text], { type: "text/plain" });
  await navigator.clipboard.write([new ClipboardItem(item)]);
}"""


def test_what_is_dropped_or_pasted(show, demo, tmp_path):
    page = show(
        demo, viewport={"width": 900, "height": 400}, permissions=["clipboard-read", "clipboard-write"]
    )
    expect(page.locator(".tile").first).to_be_visible()
    page.evaluate("scrollTo(0, 900)")
    drop(page, "report.pdf", b"%PDF-1.7 and so on")
    expect(page.get_by_role("alert")).to_contain_text("Cannot read report.pdf")
    expect(page.get_by_role("alert")).to_be_in_viewport()

    save_pictures(tmp_path / "trip", 1)
    mouse, dragged = page.context.new_cdp_session(page), {"items": [], "files": [str(tmp_path / "trip")]}
    for step in ("dragEnter", "dragOver", "drop"):
        mouse.send(
            "Input.dispatchDragEvent",
            {"type": step, "x": 500, "y": 200, "data": dragged | {"dragOperationsMask": 1}},
        )
    expect(page.get_by_role("alert")).to_contain_text("trip is a folder")

    png = list(encoded(picture(0), "PNG"))
    page.evaluate(COPY, ["a red rocket", png])
    page.keyboard.press("Control+V")
    expect(page.get_by_role("searchbox")).to_have_value("a red rocket")
    assert "upload" not in page.url
    page.evaluate(COPY, [None, png])
    page.keyboard.press("Control+V")
    expect(page.get_by_role("heading", name="Your image")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_refused_filter_stays_in_its_box_with_advice(show, album):
    page = show(album)
    box, alert = (
        page.get_by_label("Filter", exact=True),
        page.get_by_role("complementary").get_by_role("alert"),
    )
    add_filter(page, "blue")
    expect(alert.get_by_role("button", name="color=")).to_be_visible()
    expect(box).to_have_value("blue")
    expect(alert).to_be_in_viewport()
    assert "'year" not in alert.inner_text() and "where" not in page.url
    alert.get_by_role("button", name="color=").click()
    expect(page.get_by_role("heading", name="2 assets", exact=True)).to_be_visible()
    expect(box).to_have_value("")
    add_filter(page, "colour=blue")
    expect(alert).to_contain_text("Did you mean 'color'?")
    add_filter(page, "'price>=20'")
    expect_tiles(page, ["boot"])
    add_filter(page, "color=bleu")
    warning = page.get_by_role("main").get_by_text("No value of 'color' is 'bleu'. The nearest values:")
    expect(warning).to_be_visible()
    page.goto(page.url + "&id=hat")
    expect(column(page)).to_contain_text("Nothing matches")
    expect(warning).to_be_visible()


def test_a_name_that_is_blank_or_taken(show, demo):
    page = show(demo)
    prompts_box(page).fill("red\nblue\ngreen")
    alert = page.get_by_role("complementary").get_by_role("alert")
    save_as(page, "  ")
    expect(alert).to_have_text("Give the notion a name.")
    save_as(page, "colors")
    expect(alert).to_contain_text("There is already a notion “colors”")
    assert "--" not in alert.inner_text() and len(demo.notion("colors").prompts) != 3
    alert.get_by_role("button", name="Replace it").click()
    expect(page.get_by_role("checkbox", name="colors")).to_be_checked()
    assert demo.notion("colors").prompts == ("red", "blue", "green")


def test_a_folder_that_is_gone_and_a_server_that_is(show, quick, tmp_path):
    save_pictures(tmp_path / "drive", 2)
    quick.ingest(tmp_path / "drive")
    (tmp_path / "drive").rename(tmp_path / "moved")
    page = show(quick)
    expect(page.get_by_role("main")).to_contain_text(f"The folder {tmp_path}/drive is missing")
    expect(page.locator(".tile > a")).to_have_text(["File missing or unreadable"] * 2)
    quick.ingest(tmp_path / "moved")  # as the message advises
    quick.remove(str(tmp_path / "drive"))
    expect(page.get_by_role("main")).not_to_contain_text("missing")
    expect(page.locator(".tile img")).to_have_count(2)

    page.route("**/api/search", lambda route: route.abort())
    tile(page, "0.jpg").get_by_role("link").click()
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    page.unroute("**/api/search")
    page.get_by_role("button", name="Try again").click()
    expect_tiles(column(page), ["1.jpg"])


def test_vectors_alone_get_only_advice_that_works(show, catalogue):
    page = show(catalogue, {"id": "p0"})
    expect(page.get_by_role("searchbox")).to_be_disabled()
    expect(column(page).locator(".tile > a").first).to_have_text("No picture")
    assert not any(
        word in page.inner_text("body") for word in ("Image…", "Try a notion".upper(), "Drag a box")
    )
    drop(page, "a.jpg", encoded(picture(0), "JPEG"))
    expect(page.get_by_role("alert")).to_contain_text(
        "no model to read an image with. Click one of its assets"
    )


@pytest.mark.parametrize("token", ["a+b", "50%25 é&x"])
def test_tokens(show, album, token):
    page = show(album, {"id": "hat"}, token=token)
    first = page.url
    for typed in ("wrong", token):
        page.get_by_label("Token").fill(typed)
        page.keyboard.press("Enter")
        expect(
            page.get_by_text("That is not the token.") if typed == "wrong" else column(page)
        ).to_be_visible()
    with serving(album, "c+d") as second:
        page.goto(second + "?token=c+d&id=boot")
        assert page.url == second + "?id=boot"
        expect(column(page)).to_be_visible()
        page.goto(first)
        expect(column(page)).to_be_visible()

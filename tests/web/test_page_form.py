"""The notion form: a draft and an edit each keep to themselves, and what is saved is what was shown."""

from playwright.sync_api import expect
from web.pages import column, edit, expect_tiles, names, prompts_box, save_as


def test_an_edit_keeps_its_prompts_and_leaves_the_draft_alone(show, demo, demo_photos):
    prompts = ("#1 fan shirt", "1. FC Köln", "2. Liga")
    demo.create_notion("clubs", prompts)
    page = show(demo, {"id": demo_photos / "cat-blue.jpg"})
    name = page.get_by_label("Name of the new notion")
    name.fill("mine")
    prompts_box(page).fill("a cat\na rocket")
    expect(column(page, "By your prompts")).to_be_visible()
    for leave in (page.get_by_label("Cancel the edit").click, page.go_back):
        edit(page, "clubs")
        expect(name).to_have_value("clubs")
        leave()
        expect(name).to_have_value("mine")
        expect(prompts_box(page)).to_have_value("a cat\na rocket")

    edit(page, "clubs")
    prompts_box(page).press("Control+End")
    prompts_box(page).press_sequentially("\n3. Liga")
    name.press("Enter")
    expect(column(page, "By clubs")).to_be_visible()
    expect(name).to_have_value("mine")
    name.press("Enter")
    expect(page.get_by_text("Saved “mine”")).to_be_visible()
    assert demo.notion("mine").prompts == ("a cat", "a rocket")
    assert demo.notion("clubs").prompts == (*prompts, "3. Liga")

    page.get_by_label("Edit or delete mine").click()
    delete = page.get_by_role("button", name="Delete", exact=True)
    delete.press("Enter")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Cancel").click()
    page.get_by_label("Edit or delete mine").click()
    delete.dblclick()
    expect(page.get_by_role("button", name="Yes, delete")).to_be_visible()
    assert "mine" in demo.info().notions


def test_a_failed_draft_is_tried_again_and_rests_behind_a_saved_preset(show, demo, demo_photos):
    cat = str(demo_photos / "cat-blue.jpg")
    page = show(demo, {"id": cat})
    page.route("**/api/drafts", lambda route: route.abort(), times=1)
    with page.expect_event("requestfailed"):
        prompts_box(page).fill("a cat\na rocket")
    expect(column(page, "By your prompts")).to_be_visible()
    page.get_by_label("Kind of notion").select_option("colors")
    preview = column(page, "By colors (not saved)")
    expect(preview).to_be_visible()
    tried = preview.locator(".line:first-of-type > :first-child").all_inner_texts()
    save_as(page, "hues")
    expect_tiles(column(page, "By hues"), tried)
    assert names(demo.search(id=cat, notion="hues", k=24)) == tried
    expect(prompts_box(page)).to_have_value("a cat\na rocket")
    page.get_by_role("button", name="Try this draft again").click()
    expect(column(page, "By your prompts")).to_be_visible()

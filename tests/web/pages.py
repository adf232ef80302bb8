"""Finding things in the page, and doing what a visitor does."""

from playwright.sync_api import expect

_TRANSFER = """([name, bytes, text]) => {
  const transfer = new DataTransfer();
  transfer.items.add(new File([new Uint8Array(bytes)], name));
  if (text) transfer.setData("text/plain", text);
  return transfer;
}"""


def column(page, title="Plain search"):
    """Once its own answer has come."""
    return page.get_by_role("region", name=title, exact=True).and_(page.locator("[aria-busy=false]"))


def tile(scope, name):
    return scope.locator(f'.tile:has(> a[title="{name}"])')


def expect_tiles(scope, names):
    expect(scope.locator(".tile .line:first-of-type > :first-child")).to_have_text(list(names))


def names(hits):
    return [str(hit.id).rpartition("/")[2] for hit in hits]


def search_for(page, text):
    page.get_by_role("searchbox").fill(text)
    page.keyboard.press("Enter")


def add_filter(page, text):
    page.get_by_label("Filter", exact=True).fill(text)
    page.keyboard.press("Enter")


def prompts_box(page):
    return page.get_by_label("Prompts, one on each line")


def save_as(page, name):
    page.get_by_label("Name of the new notion").fill(name)
    page.keyboard.press("Enter")


def drop(page, name, content):
    transfer = page.evaluate_handle(_TRANSFER, [name, list(content), None])
    page.dispatch_event("main", "drop", {"dataTransfer": transfer})


def come_back(page):
    """From another window, which spares the wait for the page's next look at the collection."""
    page.evaluate("dispatchEvent(new Event('focus'))")


def edit(page, name):
    page.get_by_label(f"Edit or delete {name}").click()
    page.get_by_role("button", name="Edit", exact=True).click()


def hold(page, pattern):
    """The requests that match wait in the list, until they are told to `continue_`."""
    held = []
    page.route(pattern, lambda route: held.append(route))
    return held


def first_of(page, held):
    while not held:
        page.wait_for_timeout(20)
    return held[0]

"""Pressing keys and buttons."""


def press(page, *keys):
    page.wait_for_load_state()  # until then the script does not listen
    for key in keys:
        page.keyboard.press(key)


def leave(page, key):
    """Press a key that leads to another page."""
    page.wait_for_load_state()
    with page.expect_navigation():
        page.keyboard.press(key)


def follow(control):
    """Click a link or a button that leads to another page, or loads this one again."""
    with control.page.expect_navigation():
        control.click()

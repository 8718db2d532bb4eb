"""Chromium, and the checks that every state of the page must pass."""

import shutil
from io import BytesIO
from pathlib import Path

from openpyxl import load_workbook

AXE = Path(__file__).parents[2] / "web/node_modules/axe-core/axe.min.js"
DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 375, "height": 667}, "is_mobile": True, "has_touch": True}

MARKUP = "<img src=x onerror=alert(1)>"
AWKWARD = (MARKUP, "=1+1", "a&b #2? 100%", '"quoted", it\'s', "__proto__", "Ünïcode 猫")
"""Text that has to stay as it is in an address, a page and a spreadsheet."""

_FIND_FAULTS = """async () => {
    const root = document.documentElement, before = root.dataset.theme, faults = [];
    for (const theme of ["light", "dark"]) {
        root.dataset.theme = theme;
        const only = theme === "dark" ? {runOnly: ["color-contrast"]} : {};
        const {violations} = await axe.run({preload: false, resultTypes: ["violations"], ...only});
        for (const {id, impact, nodes} of violations)
            if (impact === "serious" || impact === "critical")
                faults.push(`${theme}: ${id}: ${nodes[0].html}: ${nodes[0].failureSummary}`);
    }
    root.dataset.theme = before;
    for (const box of [root, ...document.querySelectorAll(".scroll, dialog")])
        if (box.scrollWidth > box.clientWidth) faults.push(`too wide: ${box.className}`);
    return faults;
}"""


def launch(playwright):
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "install Chromium, and put it on PATH"
    return playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


def audit(page):
    """No serious axe finding in either theme, and nothing that scrolls sideways."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text())
    faults = page.evaluate(_FIND_FAULTS)
    assert not faults, faults


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def dialog(page):
    """The topmost one."""
    return page.get_by_role("dialog").last


def choose(page, name, paths):
    """Answer the chooser that a button opens with a folder, a file or a list of files."""
    with page.expect_file_chooser() as chooser:
        button(page, name).click()
    chooser.value.set_files(paths)


def drop(page, path):
    """Drag a real file or folder into the window."""
    browser = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        browser.send("Input.dispatchDragEvent", {"type": step, "x": 200, "y": 300, "data": data})


def download(page, control):
    """The path of the file that a click saves."""
    with page.expect_download() as saved:
        control.click()
    return saved.value.path()


def download_sheet(page, control):
    """The rows of the spreadsheet that a click saves, whose text must be marked as text."""
    rows = list(load_workbook(BytesIO(download(page, control).read_bytes())).active.rows)
    texts = [cell for row in rows[1:] for cell in row if isinstance(cell.value, str)]
    assert {(cell.data_type, cell.number_format) for cell in texts} == {("s", "@")}
    return [tuple(cell.value for cell in row) for row in rows]

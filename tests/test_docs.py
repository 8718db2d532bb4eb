import re
from pathlib import Path

import pytest

from pathwood_runtime.settings import Settings
from pathwood_services.cli.main import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_every_setting_is_documented():
    documented = set(
        re.findall(r"^\| `PATHWOOD_(\w+)`", (ROOT / "docs/running.md").read_text(), re.M)
    )
    assert documented == {name.upper() for name in Settings.model_fields}


def test_every_command_is_documented():
    page = (ROOT / "docs/cli.md").read_text()
    assert [name for name in main.commands if f"`{name}" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
            ]

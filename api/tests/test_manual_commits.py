"""A commit's name does not outlive a rebase, so the manual states the fact instead."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
SHORT_COMMIT = re.compile(r"(?<![\w./:+-])(?=\d*[a-f])(?=[a-f]*\d)[\da-f]{7}(?![\w/:+-])")


def test_the_manual_cites_no_commit():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    cited = {page.name: SHORT_COMMIT.findall(page.read_text(encoding="utf-8")) for page in pages}
    assert "performance.md" in cited
    assert {name: commits for name, commits in cited.items() if commits} == {}

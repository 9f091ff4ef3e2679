"""`make format` runs this."""

from reference.pages import FOLDER, PAGES

for name, make_page in PAGES.items():
    (FOLDER / name).write_text(make_page(), encoding="utf-8")

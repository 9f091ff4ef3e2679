"""Users, tokens, backups and the audit log, in the browser."""

import json

import pytest
from api_checks import PASSWORD, client
from browsing import (
    fill,
    finish,
    log_in,
    look_at,
    new_page,
    press,
    saved,
)
from playwright.sync_api import expect

pytestmark = [pytest.mark.only_in("single"), pytest.mark.usefixtures("browser")]


def make_token(page):
    page.goto("/system/tokens")
    press(page, "New token")
    fill(page, {"Name": "deploy"})
    page.get_by_label("Role").select_option("admin")
    page.get_by_label("Expires").select_option("In 30 days")
    press(page, "Make the token")
    token = page.get_by_role("dialog").locator("pre").inner_text()
    press(page, "Done")
    press(page, "Leave anyway")  # the page cannot know that the token was read
    expect(page.get_by_role("row", name="deploy")).not_to_contain_text("Never")
    look_at(page, "tokens with an expiry")
    return token


def download_backup(page):
    page.goto("/system/backup")
    press(page, "Download a backup")
    expect(page.get_by_role("alert")).to_have_text("Fill this in")
    fill(page, {"Passphrase": PASSWORD, "Passphrase again": "a slip of the finger"})
    press(page, "Download a backup")
    expect(page.get_by_role("alert")).to_have_text("The two differ")
    fill(page, {"Passphrase again": PASSWORD})
    return saved(page, "Download a backup")


def test_an_admin_leaves_and_is_revived_only_by_name(gateway, browser):
    def user_names():
        return [user["name"] for user in gateway.api.get("users")["items"]]

    with new_page(browser) as page:
        log_in(page, gateway)
        script, backup = client(gateway, make_token(page)), download_backup(page)
    assert "content" not in json.loads(backup)

    with new_page(browser) as page:
        gateway.api.call("POST", "users", {"name": "ada", "role": "admin", "password": PASSWORD})
        page.goto("/")
        fill(page, {"Name": "ada", "Password": PASSWORD})
        press(page, "Log in")
        page.get_by_role("link", name="System").click()
        page.get_by_role("link", name="Users").click()
        dialog = page.get_by_role("dialog")
        affected = dialog.get_by_role("group", name="Affected tokens")
        admin = page.get_by_role("group", name="Users").get_by_role("row", name="Edit admin")

        press(page, "Edit admin")
        dialog.get_by_label("Role").select_option("viewer")
        press(dialog, "Save")
        expect(affected).to_contain_text("deploy")
        look_at(page, "demoting a user")
        assert script.request("GET", "users").status_code == 200
        finish(page, "Save")
        expect(admin).to_contain_text("Viewer")
        assert [script.request("POST", "backup").status_code for _ in range(3)] == [403] * 3

        press(page, "Delete admin")
        expect(affected).to_contain_text("deploy")
        look_at(page, "deleting a user")
        finish(page, "Delete")
        expect(admin).to_have_count(0)
        assert script.request("GET", "status").status_code == 401

        page.goto("/system/audit")
        refused = page.get_by_role("row", name="Token 'deploy' tried")
        expect(refused).to_contain_text("3 times, until")
        look_at(page, "folded refusals")

        page.goto("/system/backup")
        upload = {"name": "b", "mimeType": "text/plain", "buffer": backup}
        page.get_by_label("Backup file").set_input_files(upload)
        fill(page, {"Its passphrase": PASSWORD})
        press(page, "Open it")
        press(page, "Review")
        expect(dialog).to_contain_text("The deleted user admin is left out")
        look_at(page, "restoring without a deleted user")
        finish(page, "Cancel")
        page.get_by_label("admin (admin)").check()
        look_at(page, "reviving a user")
        press(page, "Review")
        expect(dialog).to_contain_text("The user admin is added")
        assert user_names() == ["ada"]
        finish(page, "Apply")
        expect(page.get_by_label("admin (admin)")).to_be_hidden()
        assert user_names() == ["ada", "admin"]
        assert script.request("GET", "status").status_code == 401

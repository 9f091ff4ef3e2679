"""A session that ends says so, and its page waits, unseen, for the same user."""

import pytest
from api_checks import PASSWORD
from browsing import axe_violations, fill, heading, keep_picture, press
from playwright.sync_api import expect

pytestmark = [pytest.mark.only_in("single"), pytest.mark.usefixtures("browser")]


@pytest.fixture(scope="module")
def site(plan):
    plan.add_peer()
    plan.start()
    return plan


def end_sessions(gateway):
    gateway.api.call("PATCH", "users/admin", {"password": PASSWORD})


def cover_of(page):
    return page.get_by_role("dialog", name="Your session has ended")


def log_in_again(page, name="admin"):
    fill(cover_of(page), {"Name": name, "Password": PASSWORD})
    press(cover_of(page), "Log in")
    expect(heading(page, "Your session has ended")).to_have_count(0)


def test_a_form_under_review_is_kept_and_can_be_sent_again(site, gateway, page):
    page.goto(f"/tunnels/{site.tunnel.name}/peer?name=peer+2")
    press(page, "Edit")
    networks = page.get_by_label("Networks", exact=True)
    networks.fill("10.44.0.0/16")
    press(page, "Save")
    review = heading(page, "Review this change")
    expect(review).to_be_visible()

    end_sessions(gateway)
    expect(cover_of(page)).to_be_visible()
    expect(cover_of(page).get_by_label("Password")).to_be_focused()
    assert "peer 2" not in page.locator("body").inner_text()
    page.keyboard.press("Escape")
    fill(cover_of(page), {"Password": "not the password"})
    press(cover_of(page), "Log in")
    expect(cover_of(page).get_by_role("alert")).to_have_text("The name or the password is wrong.")
    keep_picture(page, "session ended")
    assert axe_violations(page) == []
    log_in_again(page)
    expect(review).to_be_visible()

    # This time the change itself is the first to find that the session has gone.
    def end_first(route):
        if route.request.method == "PATCH":
            end_sessions(gateway)
        route.continue_()

    page.route(lambda url: "/peers/peer%202" in url, end_first)
    press(page, "Apply")
    expect(cover_of(page)).to_be_visible()
    page.unroute_all(behavior="wait")
    log_in_again(page)
    expect(page.locator("form").get_by_role("alert")).to_contain_text("This was not done")
    expect(networks).to_have_value("10.44.0.0/16")
    keep_picture(page, "session resumed")
    press(page, "Save")
    press(page, "Apply")
    expect(page.get_by_role("region", name="Settings")).to_contain_text("10.44.0.0/16")


def test_a_one_time_secret_waits_for_its_user_and_for_no_other(gateway, page):
    gateway.api.call("POST", "users", {"name": "ada", "role": "admin", "password": PASSWORD})
    page.goto("/system/tokens")
    press(page, "New token")
    fill(page, {"Name": "deploy"})
    press(page, "Make the token")
    secret = page.locator(".modal pre")
    token = secret.inner_text()

    end_sessions(gateway)
    expect(cover_of(page)).to_be_visible()
    expect(secret).to_be_hidden()
    log_in_again(page)
    expect(secret).to_be_visible()
    expect(secret).to_have_text(token)

    end_sessions(gateway)
    log_in_again(page, "ada")
    expect(heading(page, "Overview")).to_be_visible()
    expect(page.get_by_role("complementary")).to_contain_text("ada")
    assert token not in page.content()


def test_what_was_kept_can_be_discarded(gateway, page):
    end_sessions(gateway)
    press(cover_of(page), "Discard it and log out")
    expect(heading(page, "Log in")).to_be_visible()
    expect(page.get_by_label("Name")).to_have_value("")

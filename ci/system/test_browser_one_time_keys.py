"""A key that is shown only once reaches its user, whatever happens to the page meanwhile."""

import pytest
from api_checks import PASSWORD, peer_named
from browsing import axe_violations, fill, finish, heading, keep_picture, press
from far_side_checks import Branch, setting
from playwright.sync_api import expect

from lab.addresses import HOST
from lab.api import peers_path
from lab.traffic import reach
from penstock.config.keys import public_key_of

pytestmark = [pytest.mark.only_in("single"), pytest.mark.usefixtures("browser")]

# The gateway makes the change, and the page hears of it only when the test says so.
HOLD_REPLY = """() => {
    const send = fetch, released = new Promise(done => window.releaseReply = done);
    window.isReplyHeld = new Promise(held => {
        fetch = async (request, options) => {
            const reply = await send(request, options);
            if (request.url.includes("/export") && !request.url.includes("dry_run")) {
                held();
                await released;
            }
            return reply;
        };
    });
}"""
GO_BACK = """new Promise(undone => {
    navigation.addEventListener("currententrychange", e => e.navigationType === "push" && undone());
    history.back();
})"""
MAY_UNLOAD = "dispatchEvent(new Event('beforeunload', {cancelable: true}))"


@pytest.fixture(scope="module")
def site(plan):
    plan.start()
    return plan


def dialog(page, name):
    return page.get_by_role("dialog", name=name, exact=True)


def stay(page, what="the private key"):
    question = dialog(page, f"Leave without {what}?")
    press(question, "Stay")
    expect(question).to_have_count(0)


def review_a_key_pair(site, page, name):
    page.goto(f"/tunnels/{site.tunnel.name}/peer?name={name}")
    press(page, "Rotate keys")
    press(page, "New key pair")
    return dialog(page, "Review this change")


def is_in_force(site, name, shown):
    public_key = public_key_of(setting(shown.locator("pre").first.inner_text(), "PrivateKey"))
    return site.gateway.api.get(peers_path(site.tunnel.name, name))["public_key"] == public_key


def test_leaving_before_the_reply_asks_first(site, page):
    page.goto(f"/tunnels/{site.tunnel.name}/new-peer")
    page.evaluate(HOLD_REPLY)
    fill(page, {"Name": "Beja"})
    press(page, "Add the peer")
    page.evaluate("isReplyHeld")
    assert not page.evaluate(MAY_UNLOAD)
    link = page.get_by_role("navigation", name="Breadcrumb").get_by_role("link", name="Tunnels")
    link.click()
    expect(heading(page, "Leave without the private key?")).to_be_visible()
    keep_picture(page, "leaving before the key")
    assert axe_violations(page) == []
    stay(page)
    page.evaluate("releaseReply()")
    assert is_in_force(site, "Beja", page.get_by_role("region", name="On the far side"))
    link.click()
    finish(page, "Leave anyway")

    review = review_a_key_pair(site, page, "Beja")
    page.evaluate(HOLD_REPLY)
    press(review, "Apply")
    page.evaluate("isReplyHeld")
    keys = dialog(page, "New keys for this peer")
    press(keys, "Close")
    stay(page)
    page.evaluate("releaseReply()")
    assert is_in_force(site, "Beja", keys)
    press(keys, "Close")
    press(dialog(page, "Leave without the private key?"), "Leave anyway")
    expect(page.get_by_role("dialog")).to_have_count(0)

    page.goto("/system/tokens")
    page.evaluate(HOLD_REPLY)
    press(page, "New token")
    fill(page, {"Name": "deploy"})
    press(page, "Make the token")
    page.evaluate("isReplyHeld")
    expect(page.get_by_role("button", name="Cancel")).to_have_count(0)
    press(page, "Close")
    stay(page, "the token")
    page.evaluate("releaseReply()")
    expect(dialog(page, "New token").locator("pre")).to_be_visible()


def test_a_key_outlasts_a_rename_of_its_peer(site, gateway, page):
    tunnel = site.tunnel.name
    request = {"name": "Elvas", "addresses": ["10.99.0.8/24"]}
    file = gateway.api.call("POST", f"wireguard/{tunnel}/export/new-peer", request)["file"]
    reach(Branch(site, 208, file).machine, HOST[4])
    review = review_a_key_pair(site, page, "Elvas")
    # The last that the page reads of it is the old keys' session, which proves nothing.
    page.route("**/peers/Elvas", lambda route: route.abort())
    press(review, "Apply")
    keys = dialog(page, "New keys for this peer")
    expect(keys.locator("pre")).to_be_visible()
    gateway.api.call("PATCH", peers_path(tunnel, "Elvas"), {"name": "Olivenza"})
    page.unroute_all(behavior="wait")
    expect(page.get_by_text("There is no such peer")).to_be_visible()
    expect(keys).to_contain_text("has been renamed or removed")
    keep_picture(page, "a key of a renamed peer")
    assert axe_violations(page) == []
    assert is_in_force(site, "Olivenza", keys)
    press(keys, "Done")
    stay(page)


def test_a_key_on_trial_is_shown_though_the_wait_was_dismissed(site, gateway, page):
    gateway.api.call("POST", peers_path(site.tunnel.name), peer_named("Tavira"))
    review = review_a_key_pair(site, page, "Tavira")
    page.evaluate(HOLD_REPLY)
    review.get_by_label("unless I keep it").check()
    press(review, "Apply")
    page.evaluate("isReplyHeld")
    waiting = dialog(page, "Waiting for the gateway")
    press(waiting, "Close")
    expect(waiting).to_have_count(0)
    page.evaluate("releaseReply()")
    keys = dialog(page, "New keys for this peer")
    assert is_in_force(site, "Tavira", keys)

    expect(keys.get_by_role("timer")).to_be_visible()
    keep_picture(page, "a key on trial")
    assert axe_violations(page) == []
    press(keys, "Keep it")
    expect(keys.get_by_role("timer")).to_have_count(0)
    assert gateway.api.get("status")["pending"] is None
    assert is_in_force(site, "Tavira", keys)


def test_going_back_under_an_ended_session_keeps_the_key_and_the_login(site, gateway, page):
    page.goto(f"/tunnels/{site.tunnel.name}")
    press(page, "Add a peer")
    fill(page, {"Name": "Lagos"})
    press(page, "Add the peer")
    expect(heading(page, "On the far side")).to_be_visible()
    gateway.api.call("PATCH", "users/admin", {"password": PASSWORD})
    cover = dialog(page, "Your session has ended")
    expect(cover).to_be_visible()
    page.evaluate(GO_BACK)
    cover.get_by_label("Password").click()
    page.keyboard.type(PASSWORD)
    press(cover, "Log in")
    stay(page)
    assert is_in_force(site, "Lagos", page.get_by_role("region", name="On the far side"))

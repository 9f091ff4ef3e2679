"""On every page: what a role cannot use is disabled, and a phone shows a row's actions."""

import re
from urllib.parse import urlsplit

import pytest
from browsing import PHONE, keep_picture, log_in, new_page, press
from playwright.sync_api import expect
from test_browser_pages import PAGES

pytestmark = [pytest.mark.only_in("single"), pytest.mark.usefixtures("browser")]

ROLES = ["nobody", "session", "viewer", "operator", "admin"]
# Every request is noted, and none that would change something leaves the browser.
NOTE_REQUESTS = """() => {
    const send = fetch;
    window.noted = [];
    fetch = (request, options) => {
        noted.push([request.method, request.url]);
        return request.method === "GET" ? send(request, options) : Promise.reject(new Error());
    };
}"""
# Presses one button, and then all of each dialog that it opens. Empty boxes are filled first, or
# a form would send nothing. Returns false if there is no such button.
PRESS = """async (index) => {
    const settle = () => new Promise(done => requestAnimationFrame(() => setTimeout(done)));
    const enabled = within => [...within.querySelectorAll("button")].filter(button =>
        !button.disabled && button.ariaDisabled !== "true" &&
        !/^(Close|Cancel|Copy .*|Pause)$/.test(button.ariaLabel ?? button.textContent));
    const type = Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value").set;
    async function press(button) {
        for (const box of button.form?.elements ?? []) {
            if (box.value || !["text", "password", "textarea"].includes(box.type)) continue;
            if (box.type === "textarea") box.value = "10.0.0.1";
            else type.call(box, box.type === "password" ? "twelve letters" : "10.0.0.1");
            box.dispatchEvent(new Event("input", {bubbles: true}));
        }
        button.click();
        await settle();
    }
    const button = enabled(document.querySelector("main"))[index];
    if (!button) return false;
    await press(button);
    for (const dialog of document.querySelectorAll("[role=dialog]")) {
        for (const each of enabled(dialog)) await press(each);
        dialog.querySelector("[aria-label=Close]")?.click();
    }
    await settle();
    return true;
}"""
OUT_OF_VIEW = """() => [...document.querySelectorAll("td button")].map(button => {
    const box = button.getBoundingClientRect();
    const table = button.closest(".table").getBoundingClientRect();
    const isInView = box.left >= table.left && box.right <= Math.min(table.right, innerWidth);
    return [button.ariaLabel ?? button.textContent, isInView];
})"""


@pytest.fixture(scope="module")
def site(plan):
    plan.add_peer()
    for name in ("cloud", "depot"):
        plan.add_ipsec(initiate=False, name=name)
    plan.start()
    plan.gateway.api.call("PATCH", f"wireguard/{plan.tunnel.name}", {"clamp_mss": False})
    return plan


def visit(page, path):
    page.evaluate(
        """path => {
            history.pushState(null, "", path);
            return new Promise(requestAnimationFrame);
        }""",
        path,
    )
    expect(page.get_by_role("heading", level=1)).to_be_visible()
    expect(page.get_by_label("Loading")).to_have_count(0)
    expect(page.get_by_role("heading", name="Not found")).to_have_count(int(path == "/nowhere"))


def paths(site):
    return ["/" + path.format(site.tunnel.name) for path in PAGES]


def role_for(schema, method, url):
    for template, operations in schema["paths"].items():
        pattern = re.sub(r"\{\w+\}", "[^/]+", template)
        if re.fullmatch(pattern, urlsplit(url).path) and method.lower() in operations:
            return operations[method.lower()]["x-role"]
    raise AssertionError(f"The API has no {method} {url}")


@pytest.mark.parametrize("role", ["viewer", "operator"])
def test_no_enabled_button_asks_for_more_than_the_role_may(site, gateway, browser, role):
    schema, refused, allowed = gateway.api.get("openapi.json"), set(), set()
    with new_page(browser, reduced_motion="reduce") as page:
        log_in(page, gateway, role)
        page.evaluate(NOTE_REQUESTS)
        for path in paths(site):
            visit(page, path)
            index = 0
            while page.evaluate(PRESS, index):
                index += 1
                if not page.url.endswith(path):
                    visit(page, path)
            for method, url in page.evaluate("noted.splice(0)"):
                may = ROLES.index(role_for(schema, method, url)) <= ROLES.index(role)
                (allowed if may else refused).add((path, method, urlsplit(url).path))
    assert refused == set()
    changes = {url for _, method, url in allowed if method != "GET"}
    assert "/api/v1/session/password" in changes
    assert ("/api/v1/ipsec/cloud/restart" in changes) == (role == "operator")


def test_what_only_an_admin_may_undo_or_a_role_has_lost_is_disabled(site, gateway, browser):
    def button(name):
        return page.get_by_role("button", name=name, exact=True)

    with new_page(browser) as page:
        log_in(page, gateway, "operator")
        page.goto("/changes/1")
        expect(button("Roll back to this")).to_be_enabled()
        document = gateway.api.get("config") | {"metrics": {"max_peers": 7}}
        gateway.api.call("PUT", "config", document, params={"confirm_within": 600})
        for name in ("Roll back to this", "Keep it", "Roll back now"):
            expect(button(name)).to_be_disabled()
        gateway.api.call("POST", "config/cancel")

        page.goto(f"/tunnels/{site.tunnel.name}")
        press(page, "Edit")
        gateway.api.call("PATCH", "users/operator", {"role": "viewer"})
        press(page, "Save")
        expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("needs the role")
        expect(button("Save")).to_be_disabled()
    gateway.api.call("DELETE", "users/operator")


def test_on_a_phone_every_rows_actions_are_in_view(site, gateway, browser):
    long_name = "a token with a name as long as " + "very " * 15 + "few have"
    gateway.api.call("POST", "tokens/export", {"name": long_name, "role": "viewer"})
    found = {}
    with new_page(browser, viewport=PHONE) as page:
        log_in(page, gateway)
        for path in paths(site):
            visit(page, path)
            if buttons := page.evaluate(OUT_OF_VIEW):
                found[path] = [name for name, is_in_view in buttons if not is_in_view]
                keep_picture(page, f"actions {path}")
    assert {"/network", "/system/users", "/system/tokens"} <= found.keys()
    assert {path: names for path, names in found.items() if names} == {}

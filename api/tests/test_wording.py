"""What a page is given to show has no paths of fields, no backticks and no errno."""

import ast
import errno
import os
import re
import socket
from pathlib import Path
from unittest.mock import Mock

import pytest
from test_revisions import commit

import penstock
from penstock.channel.offers import offering
from penstock.channel.server import answering
from penstock.config.problems import ConfigError
from penstock.dataplane.client import DataplaneClient, DataplaneError
from penstock.errors import describe
from penstock.revisions.configuration import build
from penstock.revisions.refusals import refusing_part
from penstock.state import StateDirectory
from penstock.wording import for_page

SOURCE = Path(penstock.__file__).parent
PATH = r"\b[a-z_]+\[\d+\]"
NOT_FOR_PAGES = re.compile(rf"`|{PATH}|Errno|Connection re|Broken pipe|\b[a-z]+_[a-z_]+\b")
ODD_VALUES = [None, "", "x y", "10.1.0.1/24", "192.0.2.1", "::/0", -1, True, [], ["x"], {"x": 1}]


def texts_in(node):
    """Each string, with 0 for whatever is put into it."""
    if isinstance(node, ast.JoinedStr):
        yield "".join(p.value if isinstance(p, ast.Constant) else "0" for p in node.values)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    else:
        for child in ast.iter_child_nodes(node):
            yield from texts_in(child)


def error_texts(tree):
    """Those of every function that raises an error or makes a problem."""
    for function in ast.walk(tree):
        if isinstance(function, ast.FunctionDef):
            body = function.body[bool(ast.get_docstring(function)) :]
            if any(re.search(r"\braise |Problem\b", ast.unparse(n)) for n in body):
                yield from (text for statement in body for text in texts_in(statement))


def test_no_error_in_the_source_has_a_path_or_keeps_a_backtick():
    files = [file for file in SOURCE.rglob("*.py") if file.parent.name != "cli"]
    texts = [text for file in files for text in error_texts(ast.parse(file.read_text()))]
    sentences = [text for text in texts if text.count(" ") > 2]
    assert len(sentences) > 200
    assert [text for text in sentences if re.search(f"`|{PATH}", for_page(text))] == []


def test_no_wrong_value_anywhere_is_refused_in_the_documents_terms(store, data, cloud):
    data["system"] = {"addresses": ["172.16.0.2/24"], "gateway": "172.16.0.1"}
    first = commit(store, data)

    def spoilt(node):
        steps = node if isinstance(node, dict) else range(len(node))
        for step in steps:
            deeper = spoilt(node[step]) if isinstance(node[step], dict | list) else ()
            for value in (*ODD_VALUES, *deeper):
                copy = node.copy()
                copy[step] = value
                yield copy

    messages = set()
    for document in spoilt(first.public):
        try:
            with refusing_part(document, ()):
                build(document, store.vault, first)
        except ConfigError as error:
            # An unknown field can only be in a file, and the answer lists those that it may have.
            messages |= {p.message for p in error.problems if "known field" not in p.cause}
    assert len(messages) > 200
    assert [message for message in messages if NOT_FOR_PAGES.search(message)] == []


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("name one in `interface`", "name one in “Port or tunnel”"),
        (
            "the port's gone: see `ip link`, it's there",
            "the port's gone: see “ip link”, it's there",
        ),
        ("peer 'a `mtu` b' has `mtu`", "peer 'a `mtu` b' has “MTU”"),
        (
            "Cannot bind: [Errno 98] Address already in use",
            "Cannot bind: another program is using it",
        ),
    ],
)
def test_fields_get_their_labels_and_users_text_is_left_alone(text, shown):
    assert for_page(text) == shown


def test_a_sockets_errno_is_put_in_words():
    refused = OSError(errno.ECONNREFUSED, os.strerror(errno.ECONNREFUSED))
    assert describe(refused) == "nothing is listening."


def test_a_dataplane_that_is_gone_or_silent_is_said_to_be(tmp_path):
    def fault():
        with pytest.raises(DataplaneError) as caught:
            DataplaneClient(tmp_path, timeout=0.05).request("status")
        return str(caught.value)

    assert fault() == "The dataplane is not running."
    path = StateDirectory(tmp_path).control_socket
    path.parent.mkdir(exist_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        assert fault() == "The dataplane is not running."
        listener.listen()
        assert fault() == "The dataplane did not answer in time."


def test_a_reply_has_both_the_documents_terms_and_the_pages(store, admin, data, tmp_path):
    first = commit(store, data)

    def edit(edit, terms):
        document = first.public | {"routes": edit.value}
        with refusing_part(document, ("routes",)):
            build(document, store.vault, first)

    with answering(tmp_path / "no-agent", offering(Mock(**{"document.edit": edit}))):
        reply = admin.put("/api/v1/routes", content="- to: 10.4.0.0/16\n  via: 10.77.0.1\n").json()
    (error,) = reply["errors"]
    assert (error["field"], error["pointer"], error["line"]) == ("[0].via", "#/0/via", 2)
    assert reply["detail"].startswith("line 2: [0].via: no port reaches 10.77.0.1")
    assert reply["message"].startswith("Line 2: Route 10.4.0.0/16, next hop: no port reaches")

"""Every route, found from its declaration: answers fit the OpenAPI document, and bad input gives no server error."""

import re
import socket
from urllib.parse import quote

import pytest
from jsonschema import Draft202012Validator

from tests.support.logs import eventful
from tests.support.server import until
from viewer.api import add_to_scratchpad
from viewer.limits import RULE_FILE_BYTES
from viewer.web.routes.table import ROUTES

DRAFT = "{id: any-shell, when: {tool: Bash}, then: warn}"
BAD_VALUES = ["9" * 5000, str(2**53), "-1", "1e999", "\0", b"\xed\xa0\x80\xff", " ", "9999-12-31", "a/\0", "1_\0"]


@pytest.fixture
def served(serve, logs):
    """A server, and valid values for the parameters that routes require."""
    log = eventful(logs)
    server = serve(logs).searchable(2)
    hit = until(lambda: server.get("/api/hits")["hits"])[0]
    path = {"session": log.id, "block": hit["block"], "number": 0, "key": "k", "build": "b", "name": "style.css"}
    path["approval"] = "a"
    server.http.headers.update(server.secret)
    return server, path, {"q": "curl", "path": "/work/shop/.env", "rule": hit["rule"]}


def encoded(value):
    return quote(value if isinstance(value, bytes) else str(value), safe="")


def status_of(server, method, route, path, query):
    url = route.path_format.format_map({name: encoded(value) for name, value in path.items()})
    url += "?" + "&".join(f"{name}={encoded(value)}" for name, value in query.items())
    with server.http.stream(method, url) as response:
        if "event-stream" not in response.headers.get("content-type", ""):
            response.read()
        return response.status_code


def assert_fits(document, schema, data):
    Draft202012Validator(schema | {"components": document["components"]}).validate(data)


def test_the_document_lists_every_api_route(served):
    document = served[0].get("/api/openapi.json")
    operations = {(path, method): one for path, methods in document["paths"].items() for method, one in methods.items()}
    declared = {(route.path, method.lower()) for route in ROUTES for method in route.methods - {"HEAD"}}
    assert set(operations) == {(path, method) for path, method in declared if path.startswith("/api/")}
    assert len({one["operationId"] for one in operations.values()}) == len(operations)
    for (path, _), operation in operations.items():
        assert operation["summary"]
        assert [one["name"] for one in operation["parameters"] if one["in"] == "path"] == re.findall(r"{(\w+)}", path)
        for parameter in operation["parameters"]:
            Draft202012Validator.check_schema(schema := parameter["schema"])
            assert "type" in schema
            if "default" in schema:
                assert_fits(document, schema, schema["default"])


def test_answers_fit_the_document(served, log, tmp_path):
    server, path, query = served
    add_to_scratchpad("A note", tmp_path / ".scratchpad")
    log.prompt("Look at the notes", cwd=str(tmp_path))
    until(lambda: (server.get(f"/api/sessions/{log.id}/scratchpad") or {}).get("blocks"))
    document, statuses = server.get("/api/openapi.json"), set()
    for session in (path["session"], log.id, "none"):
        for route, operations in document["paths"].items():
            for method, operation in operations.items():
                if route.endswith("/events"):
                    continue
                url, body = route.format_map(path | {"session": session}), DRAFT if "requestBody" in operation else None
                body = '{"decision": "deny"}' if "/approvals/" in route else body
                response = server.http.request(method, url, params=query, content=body)
                statuses.add(response.status_code)
                described = operation["responses"][str(response.status_code) if response.is_success else "default"]
                media_type = response.headers.get("content-type", "").partition(";")[0]
                if media_type and (schema := described["content"][media_type].get("schema")):
                    assert_fits(document, schema, response.json())
    assert statuses == {200, 204, 404, 409}

    events = document["paths"]["/api/sessions/{session}/events"]["get"]["responses"]["200"]["content"]
    messages = server.replay(path["session"], "evt_001.other")
    assert {message.event for message in messages} == {"catch_up", "clear_all", "add_block"}
    for message in messages:
        if message.event != "clear_all":
            assert_fits(document, events["text/event-stream"]["schema"], message.data)


def test_no_value_of_any_parameter_gives_a_server_error(served):
    server, path, query = served
    failures = []
    for route in ROUTES:
        method, params = min(route.methods), getattr(route, "params", None)
        names = list(params.model_json_schema()["properties"]) if params else []
        for value in BAD_VALUES:
            requests = [(name, path | {name: value}, query) for name in route.param_convertors]
            requests += [(name, path, query | {name: value}) for name in names]
            for name, *request in requests:
                if status_of(server, method, route, *request) >= 500:
                    failures.append((route.path, name, value[:20]))
    assert failures == []


def test_an_invalid_parameter_is_named_with_what_it_takes(served):
    server, path, _ = served
    session = f"/api/sessions/{path['session']}"
    for url, message in {
        "/api/search?limit=1001": "limit must be a whole number from 1 to 1000.",
        "/api/search?zone=Mars&since=2026-03-02": "zone must be the name of a time zone, such as Europe/Paris.",
        "/api/history?until=9999-12-31": "until must be a date such as 2026-03-02, or a time such as 2026-03-02T14:30.",
        "/api/history?order=left": "order must be one of up, down.",
        "/api/files?path=": "path must be a file's whole path.",
        "/api/files?path=a&only=reads": "only must be one of changes.",
        f"{session}/tools?within_seconds=-1": f"within_seconds must be a whole number from 0 to {2**53}.",
        f"{session}/scratchpad?at=noon": "at must be an ISO 8601 time.",
    }.items():
        response = server.http.get(url)
        assert (response.status_code, response.json()) == (400, {"error": message})


def test_empty_values_unknown_names_and_letter_case_are_accepted(served):
    server, *_ = served
    found = server.get("/api/search", q="pytest", outcome="error")["results"]
    assert found
    assert server.get("/api/search", q="pytest", outcome=" ERROR", agent="", limit="", other="1")["results"] == found


def test_bad_bodies_give_no_server_error(served):
    server, *_ = served
    form, multipart = "application/x-www-form-urlencoded", "multipart/form-data; boundary=x"
    upload = b'--x\r\nContent-Disposition: form-data; name="draft"; filename="a"\r\n\r\nid: a\r\n--x--\r\n'
    surrogate = DRAFT.replace("then:", r'message: "\ud800", then:')
    bodies = [b"", b"\0\xff", b"draft=%00%ed%a0%80&call=%00", upload, surrogate, f"draft={quote(surrogate)}"]
    for route in [route for route in ROUTES if getattr(route, "body", None)]:
        with socket.create_connection(("127.0.0.1", server.port)) as aborted:
            head = (
                f"POST {route.path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {form}\r\nContent-Length: 99\r\n\r\n"
            )
            head = head.replace("Host:", f"Authorization: {server.secret['Authorization']}\r\nHost:")
            aborted.sendall(f"{head}draft=".encode())
        for media_type in (form, multipart, "multipart/form-data", "text/plain"):
            for body in bodies:
                response = server.http.post(route.path, content=body, headers={"Content-Type": media_type})
                assert response.status_code in (200, 400), (route.path, media_type, body)


def test_a_form_is_read_as_utf8_whatever_its_media_type(served):
    server, *_ = served
    body = f"draft={DRAFT.replace('any-shell', 'règle')}&draft=second"
    for media_type in ("", "text/plain", "application/x-www-form-urlencoded"):
        response = server.http.post("/rules/try", content=body, headers={"Content-Type": media_type})
        assert 'data-rule="règle"' in response.text


def test_a_draft_may_be_as_large_as_a_rule_file(served):
    server, *_ = served
    draft = f"{DRAFT}\n".ljust(RULE_FILE_BYTES // 2, "#")
    assert "any-shell" in server.http.post("/rules/try", data={"draft": draft}).text
    assert server.http.post("/rules/try", data={"draft": "#" * RULE_FILE_BYTES}).status_code == 413
    refusal = server.http.post("/api/rules/try", content=draft * 3)
    assert (refusal.status_code, refusal.json()) == (
        413,
        {"error": "The request is larger than the limit of 1,024 KB."},
    )

import logging
import socket
import urllib.error
import urllib.request

import pytest

from streamal.config.settings import Settings
from streamal.errors import SettingsError, StreamalError
from streamal.service.status import Health
from tests.web.harness import SECRETS, TOKENS, Site, bearer, points

ANYONE = ("/", "/page/main.js", "/healthz", "/readyz", "/metrics", "/openapi.json")
ROLES = {
    "POST /v1/examples": {"producer"},
    "POST /v1/predict": {"producer"},
    "GET /v1/status": {"producer", "labeler"},
    "GET /v1/queries": {"labeler"},
    "POST /v1/labels": {"labeler"},
    "GET /v1/review": {"labeler"},
    "GET /v1/desk": {"labeler"},
    "POST /v1/desk/items": {"labeler"},
    "POST /v1/desk/answers": {"labeler"},
    "GET /v1/desk/history": {"labeler"},
    "GET /v1/desk/progress": {"labeler"},
    "POST /v1/queries": set(),
    "POST /v1/retract": set(),
    "POST /v1/forget": set(),
    "GET /v1/labels/unmatched": set(),
    "GET /v1/labels/evidence": set(),
    "GET /v1/model": set(),
    "GET /v1/decisions": {"producer"},
    "GET /v1/new": set(),
    "GET /v1/search": set(),
    "POST /v1/search/queue": set(),
    "POST /v1/search/label": set(),
    "POST /v1/explain": set(),  # a labeler needs an id
    "GET /v1/classes": set(),
    "POST /v1/classes": set(),
    "POST /v1/classes/undo": set(),
}


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("guarded"), tokens=TOKENS) as site:
        site.feed([each | {"note": "confidential"} for each in points(10)])
        yield site


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("local"), max_body_bytes=2000) as site:
        yield site


def test_the_table_of_roles_has_every_route(guarded):
    paths = guarded.get("/openapi.json")["paths"]
    routes = {f"{method.upper()} {path}" for path in paths for method in paths[path]}
    assert routes - {f"GET {path}" for path in ANYONE} == set(ROLES)


@pytest.mark.parametrize("route", ROLES)
def test_a_route_admits_its_roles_and_nobody_else(guarded, route):
    def status(headers):
        return guarded.http.request(*route.split(), headers=headers, content=b"[]").status_code

    secret = SECRETS["admin"]
    for wrong in (None, "Bearer", f"Bearer {secret[:-1]}", f"Basic {secret}", "Bearer é".encode()):
        assert status({"Authorization": wrong} if wrong else {}) == 401
    for role in SECRETS:
        is_allowed = role == "admin" or role in ROLES[route]
        assert status(bearer(role)) in ((200, 422) if is_allowed else (403,))


@pytest.mark.parametrize("path", ANYONE)
def test_open_routes_hold_no_example_data(guarded, path):
    response = guarded.http.get(path)
    assert response.status_code == 200
    assert "confidential" not in response.text
    assert "default-src 'none'" in response.headers["content-security-policy"]


def test_with_tokens_a_failing_probe_gives_no_reasons(guarded, monkeypatch):
    failing = Health(ok=False, reasons=["cannot read 'confidential'"])
    monkeypatch.setattr(guarded.service, "readiness", lambda: failing)
    response = guarded.http.get("/readyz")
    assert (response.status_code, response.json()) == (503, {"ok": False, "reasons": []})


def test_a_label_carries_its_tokens_name_and_no_time_in_the_future(guarded):
    label = {"id": "p0", "label": "low", "labeler": "someone else", "labeled_at": "2101-01-01"}
    guarded.http.post("/v1/labels", json=label, headers=bearer("labeler")).raise_for_status()
    guarded.post("/v1/labels", {"id": "p1", "label": "low"})
    guarded.post("/v1/labels", label | {"id": "taught", "example": {"x": 1}})
    guarded.answer("someone else", {"p2": "low"})
    answers = [guarded.item(id).answer for id in ("p0", "p1", "taught", "p2")]
    names = ["the labeler", "the admin", "someone else", "the admin"]
    assert [answer.labeler for answer in answers] == names
    assert guarded.item("p0").query.asked_at < answers[0].at <= answers[1].at


def test_a_labeler_cannot_erase_teach_or_retract_for_others(guarded):
    guarded.post("/v1/labels", {"id": "p5", "label": "high"})
    labels = [
        {"id": "p5", "label": None, "forget": True},
        {"id": "new", "label": "low", "example": {"x": 1}},
        {"id": "p5", "label": None, "labeler": "the admin"},
    ]
    reply = guarded.http.post("/v1/labels", json=labels, headers=bearer("labeler")).json()
    assert [each["cause"] for each in reply["refused"]] == ["forbidden", "forbidden"]
    assert (guarded.label_of("p5"), guarded.item("new")) == ("high", None)


def test_secrets_are_never_shown(guarded, caplog):
    caplog.set_level(logging.DEBUG)
    secret = SECRETS["admin"]
    shown = [guarded.http.get("/v1/status", headers=bearer("admin")).text, caplog.text]
    shown += [repr(guarded.service.settings), guarded.service.settings.model_dump_json()]
    for muddled in (secret, f"a:{secret}:admin", f"a:admin:{secret},b:admin:{secret}"):
        with pytest.raises(SettingsError, match="token") as error:
            Settings.checked(tokens=muddled)
        shown.append(str(error.value))
    assert secret not in "".join(shown)


def test_a_whole_token_does_as_well_as_its_secret(guarded):
    def status(token):
        return guarded.http.get(
            "/v1/desk", headers={"Authorization": f"Bearer {token}"}
        ).status_code

    assert status(TOKENS[0]) == 200
    assert status(f"the admin:admin:{SECRETS['labeler']}") == 401


@pytest.mark.parametrize("separator", [" ", ";", "\t"])
def test_tokens_without_a_comma_between_them_are_refused(separator):
    with pytest.raises(SettingsError, match="token 1 runs into the next one"):
        Settings.checked(tokens=separator.join(TOKENS))


@pytest.mark.parametrize("host", ["*", "a.example; script-src *", "data:", "https://a.example/b"])
def test_an_image_host_is_a_host_and_no_more(host):
    with pytest.raises(SettingsError, match="is not a host such as"):
        Settings.checked(image_hosts=[host])


@pytest.mark.parametrize("host", ["0.0.0.0", "::", ""])
def test_off_loopback_it_refuses_to_start_without_tokens(start, host):
    with pytest.raises(SettingsError, match="needs tokens"):
        start(host=host)


def test_a_busy_port_is_named(start):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        with pytest.raises(StreamalError, match=f"cannot listen on 127.0.0.1:{port}"):
            start(port=port)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:8000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "127.0.0.1.other.example", "Sec-Fetch-Site": "same-origin"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:8000", "Origin": "http://localhost:3000"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site", "Sec-Fetch-Mode": "navigate"}, 403),
    ],
)
def test_other_sites_can_neither_read_nor_post(local, headers, status):
    assert local.http.get("/v1/queries", headers=headers).status_code == status
    assert local.http.post("/v1/examples", json=[], headers=headers).status_code == status


def test_a_link_from_another_site_opens_the_page(local):
    headers = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}
    assert local.http.get("/", headers=headers).status_code == 200


def test_a_body_past_the_limit_is_refused_by_name(local):
    assert local.http.post("/v1/examples", content=b"[]".ljust(2000)).status_code == 200
    for content in (b"[]".ljust(2001), iter([b"[]", b" " * 1999])):
        response = local.http.post("/v1/examples", content=content)
        assert response.status_code == 413
        assert "max_body_bytes (2000)" in response.json()["detail"]


def test_a_client_that_is_still_sending_sees_the_refusal(local):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError, match="413"):
        opener.open(f"{local.url}/v1/examples", b" " * 10_000_000)

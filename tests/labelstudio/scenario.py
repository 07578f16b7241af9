"""What the bridge must do. `record` plays this against a real Label Studio, and CI replays that."""

import httpx
import pytest

from streamal.config.web import WebSettings
from streamal.messages import to_seconds
from streamal.service.labelstudio.bridge import Bridge
from streamal.service.labelstudio.client import Client, LabelStudioError
from tests.web.harness import Site

LEGACY_TOKEN = "0" * 40
LABELER = "label-studio:1"
OWN_INTERFACE = """<View><Text name="note" value="$example.note"/>
<Number name="price" toName="note"/></View>"""


class Ageing(httpx.BaseTransport):
    """Lets an access token run out without a wait of five minutes."""

    def __init__(self, transport):
        self.transport, self.has_expired = transport, False

    def handle_request(self, request):
        if self.has_expired:
            request.headers["Authorization"] = "Bearer no.longer.valid"
        self.has_expired = False
        return self.transport.handle_request(request)


class Studio:
    """A person at a new project, through the API that Label Studio's own page calls."""

    def __init__(self, url, transport, **project):
        self.url, self.transport = url, Ageing(transport)
        headers = {"Authorization": f"Token {LEGACY_TOKEN}"}
        self.http = httpx.Client(base_url=url, transport=transport, headers=headers, timeout=60)
        self.project = self.call("POST", "/api/projects/", {"title": "test", **project})["id"]

    def call(self, method, path, body=None, **params):
        response = self.http.request(method, path, json=body, params=params).raise_for_status()
        return response.content and response.json()

    def bridge(self, site, token):
        names = {"url": self.url, "token": token, "project": self.project}
        settings = WebSettings(**{f"label_studio_{name}": value for name, value in names.items()})
        return Bridge(site.service, Client(settings, self.transport))

    def tasks(self):
        include = "id,data,predictions,result"
        found = self.call("GET", "/api/tasks/", project=self.project, fields="all", include=include)
        return {task["data"].get("streamal_id"): task for task in found["tasks"]}

    def annotate(self, task, **annotation):
        return self.call("POST", f"/api/tasks/{task['id']}/annotations/", annotation)


def choice(name):
    return [
        {"from_name": "label", "to_name": "item", "type": "choices", "value": {"choices": [name]}}
    ]


def classification(url, transport, folder):
    studio = Studio(url, transport)
    token = studio.call("POST", "/api/token/")["token"]
    with Site(folder, budget=0, show_guess=True, label_studio_tasks=5) as site:
        with pytest.raises(LabelStudioError, match=r"401.*check label_studio_token"):
            studio.bridge(site, "not.a.token").exchange()
        bridge = studio.bridge(site, token)

        def ask(*ids):
            site.post(
                "/v1/queries", [{"id": id, "x": ord(id), "card": {"name": "<b>"}} for id in ids]
            )

        # Queries become tasks, once each, with the model's guess.
        site.post("/v1/labels", {"id": "taught", "label": "low", "example": {"x": 1}})
        ask(*"abcde")
        bridge.exchange()
        studio.transport.has_expired = True
        bridge.exchange()
        tasks = studio.tasks()
        assert sorted(tasks) == list("abcde")
        assert studio.call("GET", f"/api/projects/{studio.project}/")["task_number"] == 5
        assert tasks["a"]["data"]["text"] == "id: a\nx: 97\ncard.name: <b>"
        assert tasks["a"]["predictions"][0]["result"] == choice("low")

        # The project is full, until people answer or skip.
        ask("f")
        bridge.exchange()
        assert "f" not in studio.tasks()
        given = {id: studio.annotate(tasks[id], result=choice("high")) for id in "abc"}
        studio.annotate(tasks["d"], result=choice("low"), was_cancelled=True)
        site.answer("at the desk", {"e": "low"})
        bridge.exchange()
        assert [site.label_of(id) for id in "abcde"] == ["high", "high", "high", None, "low"]
        assert site.item("a").answer.labeler == LABELER
        assert sorted(studio.tasks()) == list("abcdf")

        # An update corrects, a deleted annotation retracts, and a deleted task keeps its label.
        studio.call("PATCH", f"/api/annotations/{given['a']['id']}/", {"result": choice("low")})
        studio.call("DELETE", f"/api/annotations/{given['b']['id']}/")
        studio.call("DELETE", f"/api/tasks/{tasks['c']['id']}/")
        bridge.exchange()
        assert [site.label_of(id) for id in "abc"] == ["low", None, "high"]

        # A restart finds what happened meanwhile, and does not bring back what was retracted here.
        later = to_seconds(studio.annotate(tasks["b"], result=choice("low"))["updated_at"])
        site.post("/v1/labels", {"id": "a", "label": None, "labeler": LABELER, "labeled_at": later})
        bridge = studio.bridge(site, token)
        bridge.exchange()
        assert [site.label_of(id) for id in "abc"] == [None, "low", "high"]

        # An id that comes again with other content does not inherit the old task's answer.
        site.post("/v1/forget", {"ids": ["b"]})
        site.post("/v1/queries", {"id": "b", "x": -1})
        bridge.exchange()
        assert site.label_of("b") is None
        assert studio.tasks()["b"]["data"]["example"]["x"] == -1

        # A forgotten example's task is deleted with its annotations, even by a later bridge.
        site.post("/v1/forget", {"ids": ["d"]})
        studio.bridge(site, token).exchange()
        assert sorted(studio.tasks()) == list("abf")
        assert studio.call("GET", f"/api/projects/{studio.project}/")["task_number"] == 3


def regression_in_an_interface_of_ones_own(url, transport, folder):
    studio = Studio(url, transport, label_config=OWN_INTERFACE)
    foreign = [{"data": {"example": {"note": "somebody else's"}}}]
    studio.call("POST", f"/api/projects/{studio.project}/import", foreign)
    with Site(folder, budget=0, task="regression", classes="") as site:
        site.post("/v1/queries", {"id": "has no note", "rooms": 2})
        bridge = studio.bridge(site, LEGACY_TOKEN)
        with pytest.raises(LabelStudioError, match="every field"):
            bridge.exchange()
        site.post("/v1/queries", {"id": "a", "note": "two rooms"})
        bridge.exchange()
        result = {"from_name": "price", "to_name": "note", "type": "number", "value": {"number": 0}}
        studio.annotate(studio.tasks()["a"], result=[result])
        bridge.exchange()
        assert site.label_of("a") == 0
        assert set(studio.tasks()) == {"a", None}


SCENARIOS = (classification, regression_in_an_interface_of_ones_own)

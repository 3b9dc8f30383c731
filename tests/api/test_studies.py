import json
import tomllib

import pytest

from patency.api.guard import MAX_BODY_BYTES
from tests.support.http import Study, bearer, ok
from tests.support.studies import STENT, study


def test_a_new_study_has_its_terms_and_no_results(client):
    response = client.post("/studies", json=study(seed=None))
    assert response.status_code == 201
    created = response.json()
    assert ok(client.get(response.headers["Location"])) == created
    assert (created["name"], created["state"], created["best"]) == ("hyperbola", "running", None)
    assert set(created["counts"].values()) == {0}
    assert created["model"]["trials"] == 0
    assert isinstance(created["seed"], int)


def test_every_route_but_health_wants_a_token_before_it_reads_the_body(client):
    paths = ok(client.get("/openapi.json", headers={"Authorization": ""}))["paths"]
    calls = [(m, p) for p, methods in paths.items() for m in methods if p != "/health"]
    assert len(calls) > 10
    for method, path in calls:
        for headers in ({"Authorization": ""}, bearer("wrong")):
            url = path.format(study_id="a", number=0, name="a", kind="csv", job_id="a")
            assert client.request(method, url, content="{", headers=headers).status_code == 401
    assert client.get("/health", headers={"Authorization": ""}).status_code == 200


@pytest.mark.parametrize("kind", [None, "application/x-www-form-urlencoded", "text/plain"])
def test_json_is_read_whatever_curl_calls_it(client, kind):
    headers = {"Content-Type": kind} if kind else {}
    assert client.post("/studies", content=json.dumps(study()), headers=headers).status_code == 201


def test_a_study_file_can_be_posted_as_it_is(client):
    toml = {"Content-Type": "application/toml"}
    from_file = ok(client.post("/studies", content=STENT.read_bytes(), headers=toml))
    from_json = ok(client.post("/studies", json=tomllib.loads(STENT.read_text())))
    assert from_file["parameters"] == from_json["parameters"]
    assert from_file["id"] != from_json["id"]


@pytest.mark.parametrize(
    ("body", "field", "cause"),
    [
        (json.dumps(study(budgt=1)), "budgt", "did you mean 'budget'"),
        (json.dumps(study(simulator={"name": "stent"})), "parameters.x", "unknown parameter"),
        (json.dumps(study(simulator={"function": "os:system"})), "simulator.function", "file"),
        ('{"budget": 1,}', "body", "line 1 column 14"),
        ("[" * 100_000, "body", "recursion limit"),
        (b"\xff\xfe{}", "body", "utf-8"),
        ('{"name": "\\ud800"}', "body", "not valid JSON"),
        ("", "body", "required"),
    ],
    ids=range(8),
)
def test_a_bad_body_is_refused_by_field_and_cause(client, body, field, cause):
    response = client.post("/studies", content=body)
    assert response.status_code == 422
    problem = response.json()["problems"][0]
    assert problem["field"] == field
    assert cause in problem["message"]
    assert ok(client.get("/studies"))["studies"] == []


def test_a_body_past_the_limit_is_refused_even_without_a_length(client):
    assert client.post("/studies", content=b" " * (MAX_BODY_BYTES + 1)).status_code == 413
    chunks = (b" " * 1_000_000 for _ in range(MAX_BODY_BYTES // 1_000_000 + 1))
    assert client.post("/studies", content=chunks).status_code == 413


def test_studies_are_listed_newest_first_in_pages(client):
    made = {Study.create(client).id for _ in range(5)}
    listed, after = [], {}
    while after is not None:
        page = ok(client.get("/studies", params={"limit": 2} | after))
        listed += page["studies"]
        after = page["next"] and {"after": page["next"]}
    assert sorted(each["id"] for each in listed) == sorted(made)
    times = [each["created_at"] for each in listed]
    assert times == sorted(times, reverse=True)


@pytest.mark.parametrize("path", ["/studies/nope", "/studies/%00", "/studies/nope/trials"])
def test_an_unknown_study_is_not_found(client, path):
    response = client.get(path)
    assert response.status_code == 404
    assert "no study" in response.json()["detail"]

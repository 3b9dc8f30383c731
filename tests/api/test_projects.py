import pytest

from patency import NotFoundError
from patency.service import projects
from tests.support.http import TOKEN, Study, bearer, ok

BODIES = {
    "calibrate": {"observed": {"f": [1]}},
    "confirm": {"simulator": {"name": "stent"}},
    "change_study": {"state": "cancelled"},
    "predict": {"designs": [{"x": 0, "y": 0}]},
    "tell": {"failed": "sabotage"},
    "import_runs": [{"parameters": {"x": 0, "y": 0}, "failed": "sabotage"}],
}


def new_token(database, project):
    return projects.make_token(database, projects.NewToken(project=project, label="test"))


def test_another_project_can_neither_see_nor_change_a_study(client, database):
    study = Study.create(client)
    study.ask()
    before = study.get(), study.trials()
    stranger = bearer(new_token(database, "rivals"))

    paths = ok(client.get("/openapi.json"))["paths"]
    calls = [(p, m, call) for p in paths if "{study_id}" in p for m, call in paths[p].items()]
    assert len(calls) >= 15
    for path, method, call in calls:
        url = path.format(study_id=study.id, number=0, name="samples.csv", kind="csv", job_id="a")
        reply = client.request(method, url, json=BODIES.get(call["operationId"]), headers=stranger)
        assert (reply.status_code, reply.json()["detail"]) == (
            404,
            f"there is no study {study.id!r}",
        )
    assert ok(client.get("/studies", headers=stranger))["studies"] == []
    metrics = client.get("/metrics", headers=stranger).text
    assert 'patency_trials{state="running"} 0' in metrics
    assert study.id not in metrics
    assert (study.get(), study.trials()) == before

    colleague = bearer(new_token(database, "default"))
    assert ok(client.get(study.url, headers=colleague)) == before[0]


def test_a_revoked_token_stops_at_once_and_stays_revoked(client, database):
    (token,) = projects.list_tokens(database).tokens
    ok(client.get("/studies"))
    projects.revoke_token(database, token.id)
    projects.ensure_token(database, TOKEN)
    assert client.get("/studies").status_code == 401
    with pytest.raises(NotFoundError):
        projects.revoke_token(database, token.id)


def test_a_new_token_in_the_settings_replaces_the_old_one_alone(client, database):
    made = new_token(database, "default")
    projects.ensure_token(database, "rotated")
    statuses = [
        client.get("/studies", headers=bearer(t)).status_code for t in (TOKEN, "rotated", made)
    ]
    assert statuses == [401, 200, 200]
    projects.ensure_token(database, TOKEN)
    statuses = [client.get("/studies", headers=bearer(t)).status_code for t in (TOKEN, "rotated")]
    assert statuses == [200, 401]

import json

from tests.support.http import Study, bearer, ok


def test_tokens_are_made_listed_and_revoked_beside_a_running_server(deployment):
    machine, client = deployment.machine, deployment.client
    Study.create(client)
    made = machine.run("token", "create", "--project", "hearts", "--label", "[b]cluster")
    token = made.printed().strip()
    assert ok(client.get("/studies", headers=bearer(token)))["studies"] == []

    assert "[b]cluster" in machine.run("token", "list").printed()
    listed = machine.run("token", "list", "--json").printed()
    assert token not in listed
    (entry,) = [each for each in json.loads(listed)["tokens"] if each["project"] == "hearts"]

    machine.run("token", "revoke", entry["id"])
    assert client.get("/studies", headers=bearer(token)).status_code == 401
    assert "no valid token" in machine.run("token", "revoke", entry["id"], expect=1).logged()

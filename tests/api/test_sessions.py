import httpx

from patency.service.projects import NewToken, list_tokens, make_token, revoke_token
from patency.service.sessions import make_link_code
from tests.support.http import Study

SCRIPTED = {"X-Requested-With": "patency"}


def test_a_cookie_reads_but_changes_nothing_without_our_header_and_ends_with_its_token(
    client, database
):
    token = make_token(database, NewToken(project="default", label="browser"))
    study = Study.create(client)
    with httpx.Client(base_url=client.base_url) as browser:
        assert browser.get("/dashboard").status_code == 401
        assert browser.post("/sign-in", content=token).status_code == 403
        assert browser.post("/sign-in", content="wrong", headers=SCRIPTED).status_code == 401
        cookie = browser.post("/sign-in", content=token, headers=SCRIPTED).headers["set-cookie"]
        assert "HttpOnly" in cookie
        assert token not in cookie

        summary = browser.get("/dashboard", headers={"Accept": "application/json"}).json()
        assert [each["id"] for each in summary["studies"]] == [study.id]
        assert browser.patch(study.url, json={"state": "paused"}).status_code == 403
        assert browser.patch(study.url, json={"state": "paused"}, headers=SCRIPTED).is_success
        revoke_token(database, list_tokens(database).tokens[-1].id)
        assert browser.get(study.url).status_code == 401


def test_another_projects_pages_and_exports_are_not_found(client, database):
    study = Study.create(client)
    study.run(1)
    other = {"Authorization": f"Bearer {make_token(database, NewToken(project='b', label='b'))}"}
    paths = [
        f"/dashboard/{study.id}",
        f"/dashboard/{study.id}/trials/0",
        f"{study.url}/confirmations",
    ]
    paths += [f"{study.url}/export.{kind}" for kind in ("csv", "xlsx", "json", "html")]
    assert {client.get(path).status_code for path in paths} == {200}
    assert {client.get(path, headers=other).status_code for path in paths} == {404}


def test_signing_in_never_leads_to_another_site(client):
    assert 'data-next="/dashboard"' in client.get("/sign-in?next=//example.invalid").text


def test_a_sign_in_by_link_ends_when_any_token_of_its_project_does(client, database):
    make_token(database, NewToken(project="default", label="leaver"))
    with httpx.Client(base_url=client.base_url) as browser:
        browser.get("/sign-in", params={"code": make_link_code(database)})
        assert browser.get("/studies").status_code == 200
        revoke_token(database, list_tokens(database).tokens[-1].id)
        assert browser.get("/studies").status_code == 401


def test_the_reference_needs_no_token_and_no_other_host(client):
    page = httpx.get(client.base_url.join("/docs"))
    assert "/studies/{study_id}/ask" in page.text
    assert "://" not in page.text

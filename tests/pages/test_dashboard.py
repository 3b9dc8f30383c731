"""The pages in Chromium, as a user goes through them."""

import json
import re

from playwright.sync_api import expect

from tests.support import studies
from tests.support.http import TOKEN, Study, ok

HOSTILE = "<img src=x onerror=alert(1)></script><b>{{7*7}}</b>"


def sign_in(page, server, path="/dashboard"):
    page.goto(server.url + path)
    page.get_by_label("Token").fill(TOKEN)
    page.keyboard.press("Enter")
    page.wait_for_url(server.url + path)


def drawn(page):
    """The data of each figure, by its caption, once all have been drawn."""
    found = {}
    for figure in page.locator("figure").all():
        expect(figure).to_be_visible()
        figure.scroll_into_view_if_needed()
        expect(figure.locator(".main-svg").first).to_be_visible()
        found[figure.locator("figcaption").inner_text()] = json.loads(
            figure.locator("script").text_content()
        )
    return found


def test_start_a_study_from_the_form_watch_it_finish_and_open_each_view(machine, page):
    server = machine.serve()
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    sign_in(page, server)
    page.get_by_text("Start one here").click()
    page.get_by_label("Budget").fill("10")
    page.get_by_role("button", name="Start the study").click()
    expect(page.locator("h1")).to_contain_text("finished")
    expect(page.locator("[data-region=best]")).to_contain_text("to spare")
    assert list(drawn(page)) == ["Progress in saturation_deficit"]

    page.get_by_text("Extend").click()
    page.get_by_label("New budget").fill("12")
    page.keyboard.press("Enter")
    expect(page.locator(".facts")).to_contain_text("12 of 12")
    expect(page.locator("h1")).to_contain_text("finished")

    page.get_by_role("link", name="Model").click()
    page.get_by_label("Output").select_option("peak_drug_content_ug_g")
    page.get_by_label("Across").select_option("coating_diffusivity_m2_s")
    page.get_by_role("button", name="Show").click()
    page.wait_for_url(re.compile("output=peak"))
    figures = drawn(page)
    assert len(figures) == 7
    assert figures["Probability of feasibility"]["layout"]["xaxis"]["type"] == "log"

    page.get_by_role("link", name="Trials", exact=True).click()
    page.get_by_role("link", name="saturation_deficit").click()
    page.wait_for_url(re.compile("sort=2"))
    assert len(drawn(page)) == 2
    deficits = [float(text) for text in page.locator("tbody td:nth-child(3)").all_inner_texts()]
    assert (len(deficits), deficits) == (12, sorted(deficits))

    page.locator("tbody tr", has_text="best").get_by_role("link").click()
    expect(page.get_by_role("heading", name="Attempts")).to_be_visible()
    assert drawn(page)["drug_content_ug_g"]["layout"]["shapes"][0]["y0"] == 150
    assert all(url.startswith((server.url, "data:", "blob:")) for url in requests)


def test_a_file_starts_a_study_that_can_be_paused_resumed_and_cancelled(machine, page, tmp_path):
    server = machine.serve()
    link = server.wait_for_output(r"http\S+sign-in\S+")[0]
    assert TOKEN not in link
    page.goto(link)
    page.get_by_role("link", name="New study").click()
    file = tmp_path / "study.toml"
    file.write_text(
        studies.STENT.read_text().partition("[simulator]")[0].replace("budget", "budgt")
    )
    for _ in range(2):
        page.get_by_label("A study file").set_input_files(file)
        page.get_by_role("button", name="Start from the file").click()
        if "budgt" in file.read_text():
            expect(page.get_by_role("alert")).to_contain_text("did you mean 'budget'")
            assert "422" in page.errors.pop()
            file.write_text(file.read_text().replace("budgt", "budget"))

    page.wait_for_url(re.compile(r"/dashboard/\w{12}$"))
    page.on("dialog", lambda dialog: dialog.accept())
    for button, state in (("Pause", "paused"), ("Resume", "running"), ("Cancel", "cancelled")):
        page.get_by_role("button", name=button).click()
        expect(page.locator("h1 .badge")).to_have_text(state)

    page.get_by_role("button", name="Sign out").click()
    page.wait_for_url("**/sign-in")
    page.goto(link)
    expect(page.get_by_text("has expired or was used")).to_be_visible()


def test_users_text_stays_text_and_an_infeasible_trial_is_never_the_best(machine, page, tmp_path):
    server = machine.serve()
    choice, x = "<a href='#'>c</a>", "<b>x</b>"
    terms = {"parameters": {x: {"low": 0, "high": 1}, "k": {"choices": [choice, "b"]}}}
    study = Study.create(server.client, name=HOSTILE, **terms)
    runs = [
        {"parameters": {x: n / 9, "k": [choice, "b"][n % 2]}, "outputs": {"f": n, "c": n / 9}}
        for n in range(9)
    ]
    runs.append({"parameters": {x: 1, "k": "b"}, "failed": HOSTILE})
    ok(server.client.post(f"{study.url}/trials", json=runs))
    (tmp_path / "report.html").write_bytes(server.client.get(f"{study.url}/export.html").content)

    sign_in(page, server)
    views = ["", "?view=model", "?view=trials", "/trials/9"]
    pages = [f"{server.url}/dashboard/{study.id}{view}" for view in views]
    for url in [f"{server.url}/dashboard", *pages, (tmp_path / "report.html").as_uri()]:
        page.goto(url)
        for figure in drawn(page).values():
            best = [
                t["customdata"]
                for t in figure["data"]
                if t.get("name") == "best" and "customdata" in t
            ]
            assert best in ([], [[3]])
        assert HOSTILE in page.locator("main").inner_text()
        assert page.locator("main img, main b, svg a, svg tspan[style*=bold]").count() == 0
    expect(page.get_by_role("heading", name="Best feasible design: trial 3")).to_be_visible()
    assert page.locator("tbody tr", has_text="best").locator("td").first.inner_text() == "3"


def test_a_pareto_study_fits_a_phone(machine, page):
    server = machine.serve()
    study = Study.create(server.client, objective={"minimise": "f", "maximise": "c"})
    study.run(12)
    page.set_viewport_size({"width": 375, "height": 700})
    sign_in(page, server, f"/dashboard/{study.id}")
    assert "Pareto front: c against f" in drawn(page)
    for view in ("", "/new", f"/{study.id}", f"/{study.id}?view=model", f"/{study.id}?view=trials"):
        page.goto(f"{server.url}/dashboard{view}")
        drawn(page)
        assert page.evaluate("document.documentElement.scrollWidth") <= 375

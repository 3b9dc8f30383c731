"""The HTTP calls that tests make again and again."""

import time

from tests.support import studies

TOKEN = "a-token-for-tests"


def bearer(token=TOKEN):
    return {"Authorization": f"Bearer {token}"}


def wait_until(condition, seconds=60, every=0.05):
    """The condition's first true value. The limit only ends a test that would otherwise hang."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(every)
    return value


def ok(response):
    assert response.is_success, f"{response.status_code} {response.text}"
    return response.json()


class Study:
    """One study, through an httpx client."""

    def __init__(self, client, study_id):
        self.client = client
        self.id = study_id
        self.url = f"/studies/{study_id}"

    @classmethod
    def create(cls, client, **changes):
        return cls(client, ok(client.post("/studies", json=studies.study(**changes)))["id"])

    def get(self):
        return ok(self.client.get(self.url))

    def change(self, **body):
        return self.client.patch(self.url, json=body)

    def answer(self, key=None, **body):
        headers = {"Idempotency-Key": key} if key else {}
        return ok(self.client.post(f"{self.url}/ask", json=body, headers=headers))

    def ask(self, key=None, **body):
        (trial,) = self.answer(key, **body)["trials"]
        return trial

    def post(self, trial, verb, **body):
        return self.client.post(f"{self.url}/trials/{trial['number']}/{verb}", json=body)

    def tell(self, trial, **body):
        """With no body, tell the true outputs."""
        return self.post(trial, "tell", **body or {"outputs": studies.outputs(trial["parameters"])})

    def run(self, count):
        return [ok(self.tell(self.ask())) for _ in range(count)]

    def trial(self, number):
        return ok(self.client.get(f"{self.url}/trials/{number}"))

    def trials(self):
        return ok(self.client.get(f"{self.url}/trials", params={"limit": 10_000}))["trials"]

    def wait_for(self, state="finished", **patience):
        return wait_until(lambda: (now := self.get())["state"] == state and now, **patience)

    def wait_for_count(self, state, count):
        wait_until(lambda: self.get()["counts"][state] >= count)

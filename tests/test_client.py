import socket
import socketserver
import threading

import numpy as np
import pytest

from patency import Client, ConflictError, InvalidInputError, NothingToAskError, SetupError
from tests.support import studies
from tests.support.http import TOKEN
from tests.support.servers import free_port


class DropsEveryOtherReply(socketserver.BaseRequestHandler):
    """A proxy that passes each request on, but hangs up on half of them instead of replying."""

    def handle(self):
        self.server.count += 1
        drops = self.server.count % 2
        with socket.create_connection(self.server.upstream) as upstream:

            def forward():
                while data := self.request.recv(1 << 16):
                    upstream.sendall(data.replace(b"keep-alive", b"close     "))

            threading.Thread(target=forward, daemon=True).start()
            while (data := upstream.recv(1 << 16)) and not drops:
                self.request.sendall(data)


def test_lost_replies_repeat_nothing(client):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), DropsEveryOtherReply) as proxy:
        proxy.upstream, proxy.count = (client.base_url.host, client.base_url.port), 0
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        with Client(f"http://127.0.0.1:{proxy.server_address[1]}", TOKEN) as ours:
            study = ours.create(studies.study(budget=3))
            for _ in range(3):
                trial = study.ask()
                study.tell(trial, studies.outputs(trial.parameters))
            assert [each.counts["complete"] for each in ours.studies()] == [3]
        proxy.shutdown()
    assert proxy.count == 16


def test_it_has_the_optimisers_verbs_and_errors(client):
    study = Client(str(client.base_url), TOKEN).create(studies.study(budget=2))
    study.add({"x": np.float32(0.5), "y": 1}, {"f": np.array(1.5), "c": 0.5})
    first, second = study.ask(), study.ask()
    with pytest.raises(NothingToAskError, match="budget of 2"):
        study.ask()
    with pytest.raises(InvalidInputError, match=r"outputs\.c"):
        study.tell(first, {"f": 1})
    with pytest.raises(TimeoutError):
        study.wait(timeout=0)
    assert study.tell(first, {"f": np.nan, "c": 1}).state == "failed"
    with pytest.raises(ConflictError):
        study.tell(first, {"f": 1, "c": 1})
    study.tell(second.number, {"f": 0, "c": 0})
    assert study.wait().best == study.best == study.trials[0]
    assert study.dataframe()["best"].to_dict() == {0: True, 1: False, 2: False}
    assert study.predict({"x": 0.5, "y": 1}).outputs["f"].mean == pytest.approx(1.5, abs=0.01)


def test_a_wrong_address_or_token_is_named(client):
    with pytest.raises(SetupError, match="cannot reach"):
        Client(f"http://127.0.0.1:{free_port()}", TOKEN, patience_seconds=0).studies()
    with pytest.raises(SetupError, match="unknown or revoked"):
        Client(str(client.base_url), "wrong").studies()

"""The stent study with each worker on a host of its own. Prints the workers of its attempts.

Run inside new network and mount namespaces, so the hosts it builds can reach nothing else.
"""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

from tests.support.http import Study, ok
from tests.support.machine import Machine
from tests.support.servers import Postgres, Redis
from tests.support.studies import STENT

SERVER = "192.0.2.1"


def build_network(hosts):
    commands = [
        "mount -t tmpfs private /run",
        "ip link set lo up",
        "ip link add switch up type bridge",
        f"ip address add {SERVER}/24 dev switch",
    ]
    for number, host in enumerate(hosts, 2):
        commands += [
            f"ip netns add {host}",
            f"ip link add {host} up master switch type veth peer name eth0 netns {host}",
            f"ip -n {host} address add 192.0.2.{number}/24 dev eth0",
            f"ip -n {host} link set eth0 up",
        ]
    for command in commands:
        subprocess.run(command.split(), check=True)


def main(folder):
    hosts = ["one", "two"]
    build_network(hosts)
    with Postgres(host=SERVER) as postgres, Redis(host=SERVER) as redis:
        machine = Machine(folder, database_url=postgres.new_database(), broker_url=redis.url())
        try:
            client = machine.serve().client
            for host in hosts:
                inside = ["ip", "netns", "exec", host]
                worker = machine.start("worker", "--slots", 1, prefix=inside, home=folder / host)
                worker.wait_for_output("worker ready")
            study = Study.create(client, **tomllib.loads(STENT.read_text()))
            final = study.wait_for("finished", seconds=120)
            attempts = [ok(client.get(f"{study.url}/trials/{n}/attempts")) for n in range(40)]
            peers = {each["addr"].partition(":")[0] for each in redis.client().client_list()}
        finally:
            machine.close()
    workers = {each["attempts"][-1]["worker"] for each in attempts}
    print(json.dumps({"study": final, "workers": len(workers), "peers": sorted(peers)}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

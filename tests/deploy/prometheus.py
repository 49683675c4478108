"""A real Prometheus, and the queries that Grafana would send it."""

import json
import re
import subprocess
import time
from contextlib import contextmanager
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import urlopen

import yaml

from tests.broker import free_port
from tests.commands import ROOT
from tests.consumers.deployment import wait_for

FOLDER = ROOT / "deploy/prometheus"


class Prometheus:
    def __init__(self, address, moment=None):
        self._address, self._moment = address, moment

    def frozen(self):
        """As of this moment, so that no later scrape, slow or failed, can change an answer."""
        moment = time.time()
        wait_for(lambda: self.now(f"min(timestamp(up)) > {moment}"))
        return Prometheus(self._address, moment)

    def ask(self, path, **parameters):
        """Fails on a query that is not valid."""
        try:
            with urlopen(f"http://{self._address}/api/v1/{path}?{urlencode(parameters)}") as answer:
                return json.load(answer)["data"]
        except HTTPError as error:
            assert error.code == 503, (parameters, error.read())

    def now(self, query):
        return self.ask("query", query=query, time=self._moment or time.time())["result"]

    def lately(self, query):
        end = self._moment or time.time()
        return self.ask("query_range", query=query, start=end - 120, end=end, step=0.5)["result"]

    def choices(self, query):
        selector, label = re.fullmatch(r"label_values\((.+), (\w+)\)", query).groups()
        return self.ask(f"label/{label}/values", **{"match[]": selector})

    def is_up(self):
        try:
            return self.ask("query", query="1")
        except OSError:
            return False


@contextmanager
def running(program, folder, *ports_of_jobs):
    """With the compose file's configuration, but for its targets and its pace."""
    config = yaml.safe_load((FOLDER / "prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["rule_files"] = [str(FOLDER / name) for name in config["rule_files"]]
    del config["alerting"]
    for job, ports in zip(config["scrape_configs"], ports_of_jobs, strict=True):
        job["static_configs"] = [{"targets": [f"127.0.0.1:{port}" for port in ports]}]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_port()}"
    command = [
        program,
        f"--config.file={folder / 'prometheus.yml'}",
        f"--storage.tsdb.path={folder / 'samples'}",
        f"--web.listen-address={address}",
        "--log.level=warn",
    ]
    with subprocess.Popen(command) as process:
        try:
            prometheus = Prometheus(address)
            wait_for(prometheus.is_up)
            yield prometheus
        finally:
            process.kill()


def filled(query, **variables):
    """With Grafana's variables put in."""
    variables |= {"job": "oddwatch", "__range": "15m", "__rate_interval": "1m"}
    return re.sub(r"\$\{(\w+):raw\}|\$(\w+)", lambda found: variables[found[1] or found[2]], query)

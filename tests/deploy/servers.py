"""Real InfluxDB, Alertmanager and Prometheus on the loopback, run from the files of deploy/.

Only addresses and waits are replaced.
"""

import json
import os
import re
import runpy
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import httpx
import pandas as pd
import yaml

from services.harness import PATIENCE, eventually, free_port, need

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
CONSOLE_URL, GRAFANA_URL = "http://localhost:8000", "http://localhost:3000"  # only in messages
prepare = runpy.run_path(str(DEPLOY / "prepare.py"))


class _Program:
    """Keeps its port and its data through `stop` and `start`."""

    ready = "/-/ready"

    def __init__(self, folder):
        self.folder = Path(folder) / type(self).__name__.lower()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.address = f"127.0.0.1:{free_port()}"
        self.url, self.process = f"http://{self.address}", None
        self.http = httpx.Client(base_url=self.url, timeout=PATIENCE, trust_env=False)

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_):
        if self.process:
            self.process.kill()
            self.process.wait()
        self.http.close()

    def start(self):
        log = self.folder / "output.txt"
        links = {"CONSOLE_URL": CONSOLE_URL, "GRAFANA_URL": GRAFANA_URL}
        with log.open("a") as output:
            self.process = subprocess.Popen(
                self.command, stdout=output, stderr=output, env=os.environ | links
            )

        def answers():
            assert self.process.poll() is None, log.read_text()
            try:
                return self.http.get(self.ready).is_success
            except httpx.TransportError:
                return False

        eventually(answers)
        return self

    def stop(self):
        self.process.terminate()
        self.process.wait()


class Influx(_Program):
    """InfluxDB 1.6 with the database "spanwatch", behind a proxy for version 2's write and delete.

    `url` answers 503 while the server is stopped, and `status` to everything while that is set.
    """

    ready = "/ping"

    def __init__(self, folder):
        super().__init__(folder)
        settings = self.folder / "influxdb.conf"
        settings.write_text(f"""
            reporting-enabled = false
            reporting-disabled = true
            bind-address = "127.0.0.1:{free_port()}"
            meta = {{ dir = "{self.folder}/meta" }}
            data = {{ dir = "{self.folder}/data", wal-dir = "{self.folder}/wal" }}
            monitor = {{ store-enabled = false }}
            http = {{ bind-address = "{self.address}", log-enabled = false }}
        """)
        self.command = [need("influxd"), "run", "-config", settings]
        self.status, self.can_delete = None, True
        self._proxy = ThreadingHTTPServer(("127.0.0.1", 0), _Version2)
        self._proxy.influx, self.url = self, f"http://127.0.0.1:{self._proxy.server_port}"
        threading.Thread(target=self._proxy.serve_forever, args=[0.02], daemon=True).start()

    def __enter__(self):
        super().__enter__().query("CREATE DATABASE spanwatch")
        return self

    def __exit__(self, *_):
        self._proxy.shutdown()
        self._proxy.server_close()
        super().__exit__()

    def query(self, influxql):
        """All series in one frame, with their tags as columns and `time` in UTC."""
        form = {"db": "spanwatch", "q": influxql, "epoch": "ns"}
        answer = self.http.post("/query", data=form).json()
        errors = [part["error"] for part in [answer, *answer.get("results", [])] if "error" in part]
        assert not errors, f"{influxql}: {errors}"
        frames = [
            pd.DataFrame(one.get("values"), columns=one["columns"]).assign(**one.get("tags", {}))
            for result in answer["results"]
            for one in result.get("series", [])
        ]
        frame = pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()
        if "time" in frame:
            frame["time"] = pd.to_datetime(frame["time"], unit="ns", utc=True)
        return frame


class _Version2(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        try:
            status, content = self._pass_on(self.server.influx, urlsplit(self.path), body)
        except httpx.TransportError:
            status, content = 503, b"InfluxDB is down"
        self.send_response(status)
        self.end_headers()
        self.wfile.write(content)

    def _pass_on(self, influx, url, body):
        given = dict(parse_qsl(url.query))
        if influx.status:
            return influx.status, b"not now"
        if url.path == "/api/v2/write":
            query = {"db": given["bucket"], "precision": given["precision"]}
            answer = influx.http.post("/write", params=query, content=body)
            return answer.status_code, answer.content
        if url.path == "/api/v2/delete" and influx.can_delete:
            order = json.loads(body)
            measurement, tags = order["predicate"].removeprefix("_measurement=").split(" AND ", 1)
            period = f"time >= '{order['start']}' AND time <= '{order['stop']}'"
            tags = tags.replace('"', "'")
            influx.query(f"DELETE FROM {measurement} WHERE {tags} AND {period}")
            return 204, b""
        return 404, b"404 page not found"

    def log_message(self, *_):
        pass


class Alertmanager(_Program):
    """Posts to `webhook_url`/AUDIENCE; the body's `receiver` names the audience too."""

    def __init__(self, folder, webhook_url, repeat=None, more_receivers=""):
        super().__init__(folder)
        receivers = self.folder / "receivers.toml"
        receivers.write_text(
            "".join(
                f'[[{name}.webhook_configs]]\nurl = "{webhook_url.rstrip("/")}/{name}"\n'
                for name in (*prepare["AUDIENCES"], "watchdog")
            )
            + more_receivers
        )
        prepare["write_alertmanager"](DEPLOY / "alertmanager", receivers, self.folder)
        path = self.folder / "alertmanager.yml"
        settings = yaml.safe_load(path.read_text())
        settings["route"] |= {"group_wait": "200ms", "group_interval": "500ms"}
        settings["route"] |= {"repeat_interval": repeat} if repeat else {}
        path.write_text(yaml.safe_dump(settings))
        self.command = [
            need("prometheus-alertmanager"),
            f"--config.file={path}",
            f"--storage.path={self.folder}/data",
            f"--web.listen-address={self.address}",
            "--cluster.listen-address=",
            "--data.retention=8760h",
            f"--web.external-url={GRAFANA_URL}",
            "--web.route-prefix=/",
        ]

    @staticmethod
    def has_jira():
        said = subprocess.check_output([need("prometheus-alertmanager"), "--version"], text=True)
        return tuple(map(int, re.search(r"version (\d+)\.(\d+)", said).groups())) >= (0, 29)


class Prometheus(_Program):
    """Scrapes `targets`, by job, each second. Each of the `hurried` waits of 2m takes 2s."""

    def __init__(self, folder, targets, alertmanager, token="none", staleness="5m", hurried=()):
        super().__init__(folder)
        shutil.copytree(DEPLOY / "prometheus", self.folder, dirs_exist_ok=True)
        rules = self.folder / "rules.yml"
        for wait in hurried:
            rules.write_text(rules.read_text().replace(f"{wait} 2m", f"{wait} 2s"))
        path, token_file = self.folder / "prometheus.yml", self.folder / "token"
        token_file.write_text(token)
        settings = yaml.safe_load(path.read_text())
        settings["global"] |= {"scrape_interval": "1s", "evaluation_interval": "1s"}
        own = [{"targets": [alertmanager.address]}]
        settings["alerting"]["alertmanagers"][0]["static_configs"] = own
        real = {job["job_name"]: job for job in settings["scrape_configs"]}
        real["spanwatch"] = real["spanwatch-console"] | {"job_name": "spanwatch"}
        settings["scrape_configs"] = [real["alertmanager"] | {"static_configs": own}]
        for name, addresses in targets.items():
            job = real[name] | {"static_configs": [{"targets": list(addresses)}]}
            job.pop("dns_sd_configs", None)
            job["authorization"]["credentials_file"] = str(token_file)
            settings["scrape_configs"].append(job)
        path.write_text(yaml.safe_dump(settings))
        self.command = [
            need("prometheus"),
            f"--config.file={path}",
            f"--storage.tsdb.path={self.folder}/data",
            f"--web.listen-address={self.address}",
            f"--query.lookback-delta={staleness}",
            f"--web.external-url={self.url}",
            "--rules.alert.resend-delay=2s",
            "--enable-feature=expand-external-labels",
        ]

    def query(self, promql):
        """Each series' labels, with its `value`."""
        answer = self.http.post("/api/v1/query", data={"query": promql}).json()
        assert answer["status"] == "success", f"{promql}: {answer}"
        return [s["metric"] | {"value": float(s["value"][1])} for s in answer["data"]["result"]]

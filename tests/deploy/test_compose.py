"""No container runs here. What they would be told is checked, and what is ours is run."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pandas as pd
import pytest
import typer
import yaml

from deploy.servers import DEPLOY, GRAFANA_URL, ROOT
from services.harness import PATIENCE, SPANWATCH, Server, need
from spanwatch_services.cli.app import app
from spanwatch_services.runtime.config import load_config
from spanwatch_services.web.access import Access
from spanwatch_services.web.server import Address, guard_for

OURS = ("gateway", "limits", "detector", "recorder", "condition", "console")
DOCKERFILE = (ROOT / "Dockerfile").read_text()


def succeeds(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def parsed(arguments):
    """By the real command line, which exits on what it does not know."""
    command = typer.main.get_command(app).commands[arguments[0]]
    return command.make_context(arguments[0], arguments[1:]).params


class Machine:
    """The compose file, with a folder for each volume."""

    def __init__(self, folder):
        self.folder = folder
        file = ROOT / "docker-compose.yml"
        text = succeeds(need("docker-compose"), "-f", file, "config", "--format", "json")
        self.services = json.loads(text)["services"]

    def path(self, service, inside):
        for mount in self.services[service].get("volumes", []):
            if Path(inside).is_relative_to(mount["target"]):
                return self.folder / mount["source"] / Path(inside).relative_to(mount["target"])
        raise AssertionError(f"nothing is mounted at {inside} in {service}")

    def set_up(self, *arguments):
        """The setup service, on a root folder whose mount points are links."""
        root, service = self.folder / "root", self.services["setup"]
        for mount in service["volumes"]:
            source, link = self.folder / mount["source"], root / mount["target"][1:]
            if not link.exists():
                source.mkdir(exist_ok=True)
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(source)
        python, *words = [re.sub("^/", f"{root}/", word) for word in service["entrypoint"]]
        assert python == "python"
        return succeeds(sys.executable, *words, *arguments)


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    made = Machine(tmp_path_factory.mktemp("volumes"))
    made.said = made.set_up()
    return made


def test_the_dockerfile_passes_hadolint_and_has_what_it_copies():
    succeeds(Path(sys.executable).with_name("hadolint"), ROOT / "Dockerfile")
    allowed = re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.M)
    copied = " ".join(re.findall(r"^COPY ([^-].*) \S+$", DOCKERFILE, re.M)).split()
    assert sorted(copied) == sorted(name for name in allowed if (ROOT / name).exists())
    assert re.findall(r"^USER (.+)", DOCKERFILE, re.M) == ["10001"]


def test_images_are_pinned_ports_are_local_and_no_secret_is_built_in(machine):
    for name, service in machine.services.items():
        assert "build" in service or re.search(r":v?\d+\.\d+\.\d+$", service["image"]), name
        assert "build" in service or service["healthcheck"]["test"], name
        assert {port["host_ip"] for port in service.get("ports", [])} <= {"127.0.0.1"}, name
        for key in service.get("environment", {}):
            assert key.endswith("_FILE") or not re.search("PASSWORD|TOKEN|SECRET", key)


def test_every_mount_exists_and_our_user_owns_those_that_it_writes_to(machine):
    owned = re.search(r"install -d -o spanwatch -g spanwatch (.+?)\nCOPY", DOCKERFILE, re.S)[1]
    owned = {str(Path("/run/secrets", name)) for name in owned.split()}
    for service in machine.services.values():
        for mount in service["volumes"]:
            if mount["type"] == "bind":
                assert any(Path(mount["source"]).iterdir())
                assert mount["read_only"]
            elif "build" in service and not mount.get("read_only"):
                assert mount["target"] in owned


def test_every_file_that_a_container_is_told_to_read_is_mounted_in_it(machine):
    named = {
        name: re.findall(r"(?:^|[ =])(/(?:etc|run|settings|sites|data)[\w./-]*)", " ".join(words))
        for name, service in machine.services.items()
        for words in [[*(service.get("command") or []), *service.get("environment", {}).values()]]
    }
    scraping = (DEPLOY / "prometheus" / "prometheus.yml").read_text()
    named["prometheus"] += re.findall(r"_file: (/\S+)", scraping)
    provider = (DEPLOY / "grafana/provisioning/dashboards/spanwatch.yml").read_text()
    named["grafana"] += re.findall(r"path: (/\S+)", provider)
    assert {name for name, paths in named.items() if not paths} == {"kafka", "setup"}
    for name, paths in named.items():
        for path in (machine.path(name, inside) for inside in paths):
            assert path.stat().st_mode & 0o004, f"{name} runs as another user"
            assert "setup" in machine.services[name]["depends_on"]


@pytest.mark.parametrize("name", OURS)
def test_each_service_accepts_its_command_and_settings(machine, name, tmp_path):
    given = parsed(machine.services[name]["command"])
    text = machine.path(name, given["config_file"]).read_text()
    local = re.sub(r"(?<=file:)[^}]+", lambda found: str(machine.path(name, found[0])), text)
    (file := tmp_path / "settings.toml").write_text(local)
    config, access = load_config(file), Access(machine.path(name, given["data"]) / "access.json")
    address = Address(given["host"], given["port"], behind_proxy=given["behind_proxy"])
    assert guard_for(address, access, config).exposed
    assert (given["service"], given["port"]) == (name, 8000)

    kafka, influx = (machine.services[each]["environment"] for each in ("kafka", "influxdb"))
    assert f"://{config.kafka.brokers[0]}," in kafka["KAFKA_ADVERTISED_LISTENERS"]
    assert config.influxdb.org == influx["DOCKER_INFLUXDB_INIT_ORG"]
    assert config.influxdb.bucket == influx["DOCKER_INFLUXDB_INIT_BUCKET"]
    token = machine.path("influxdb", influx["DOCKER_INFLUXDB_INIT_ADMIN_TOKEN_FILE"]).read_text()
    assert config.influxdb.token.get_secret_value() == token


def test_prometheus_and_grafana_are_pointed_at_the_services(machine, tmp_path):
    shutil.copytree(DEPLOY / "prometheus", tmp_path, dirs_exist_ok=True)
    text = (file := tmp_path / "prometheus.yml").read_text()
    token = re.search(r"credentials_file: (\S+)", text)[1]
    file.write_text(text.replace(token, str(machine.path("prometheus", token))))
    succeeds(need("promtool"), "check", "config", file)
    jobs = {job.pop("job_name"): str(job) for job in yaml.safe_load(text)["scrape_configs"]}
    for name in OURS:
        assert re.search(f"'{name}[:'].*8000", jobs[f"spanwatch-{name}"])
    variables = set(re.findall(r"\$\{(\w+)", text))
    assert variables == set(machine.services["prometheus"]["environment"])

    text = (DEPLOY / "grafana/provisioning/datasources/spanwatch.yml").read_text()
    for url in (urlsplit(source["url"]) for source in yaml.safe_load(text)["datasources"]):
        assert machine.services[url.hostname]["ports"][0]["target"] == url.port
    (variable,) = re.findall(r"\$(\w+)", text)
    assert f"{variable}__FILE" in machine.services["grafana"]["environment"]


def test_links_name_no_container_and_alertmanager_remembers_a_page_until_its_repeat(machine):
    flags = {
        name: dict(flag.split("=", 1) for flag in machine.services[name]["command"])
        for name in ("prometheus", "alertmanager")
    }
    assert flags["prometheus"]["--web.external-url"] == "http://localhost:9090"
    assert flags["alertmanager"]["--web.external-url"] == GRAFANA_URL
    routes = yaml.safe_load((DEPLOY / "alertmanager" / "alertmanager.yml").read_text())["route"]
    longest = max(
        pd.Timedelta(each.get("repeat_interval", "0").replace("d", "D"))
        for each in routes["routes"]
    )
    assert pd.Timedelta(flags["alertmanager"]["--data.retention"]) >= longest


def test_the_secrets_from_setup_open_the_service_and_last(machine, tmp_path):
    shown = machine.set_up("--show")
    secrets = dict(line.split(": ") for line in shown.splitlines())
    assert len(set(secrets.values())) == 4
    assert not any(secret in machine.said for secret in secrets.values())
    machine.set_up()
    assert machine.set_up("--show") == shown

    data = machine.path("console", "/data")
    assert Access(data / "access.json").log_in("admin", secrets["Console, user admin"], "here")
    (site := tmp_path / "b.toml").write_text('bridge.id = "b"\nchannels.x.kind = "tilt"')
    with Server(tmp_path, "--site", site, "--data", data, "--behind-proxy") as server:
        token = machine.path("prometheus", "/run/secrets/prometheus/token").read_text()
        assert server.get("/metrics").status_code == 401
        assert server.get("/metrics", headers={"Authorization": f"Bearer {token}"}).is_success
        _, *probe = json.loads(re.search(r"^ +CMD (.+)", DOCKERFILE, re.M)[1])
        probe = [word.replace("8000", str(urlsplit(server.url).port)) for word in probe]
        succeeds(sys.executable, *probe)
    assert subprocess.run([sys.executable, *probe], capture_output=True).returncode == 1


def test_systemd_accepts_the_unit_and_serve_its_command(tmp_path):
    text = (DEPLOY / "spanwatch.service").read_text()
    program, *arguments = shlex.split(re.search(r"^ExecStart=(.+)", text, re.M)[1])
    assert str(parsed(arguments)["data"]) == "/var/lib/spanwatch"
    (unit := tmp_path / "spanwatch.service").write_text(text.replace(program, SPANWATCH))
    done = subprocess.run([need("systemd-analyze"), "verify", unit], capture_output=True, text=True)
    assert (done.returncode, "spanwatch" in done.stderr) == (0, False), done.stderr

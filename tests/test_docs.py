"""The manual's links, commands and examples work. All the data here is simulated."""

import doctest
import os
import re
import shlex
import subprocess
import tomllib
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest
import tomlkit
import typer
from markdown_it import MarkdownIt

from services.harness import PATIENCE, SPANWATCH, Server, Webhook, eventually
from spanwatch.condition.simulate import simulate_inspections
from spanwatch.monitor.monitor import Monitor
from spanwatch.rating.simulate import simulate_reports
from spanwatch.rating.weighted_sum import Rule
from spanwatch.simulate import Step, simulate
from spanwatch.site.file import parse_site
from spanwatch.site.schema import Site
from spanwatch_services.cli.app import app
from spanwatch_services.runtime.config import Config

ROOT = Path(__file__).parents[1]
PACKAGES = [ROOT / "shared" / "spanwatch", ROOT / "services" / "spanwatch_services"]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
PAGES += sorted(ROOT.glob("deploy/**/*.md"))
FIRST_HOUR = ROOT / "docs" / "first-hour.md"
NAMES = {"temperature_1": "deck", "joint_1": "joint", "strain_1": "strain"}


def tokens(page):
    blocks = MarkdownIt().enable("table").parse(page.read_text("utf-8"))
    return [token for block in blocks for token in (block, *(block.children or ()))]


def blocks(page, language):
    return [each.content for each in tokens(page) if each.type == "fence" and each.info == language]


def spans(page):
    return [each.content for each in tokens(page) if each.type == "code_inline"]


def pages_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def anchors(page):
    """As GitHub makes them."""
    found = tokens(page)
    titles = [found[n + 1].content for n, each in enumerate(found) if each.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@every_page
def test_links_and_anchors_resolve(page):
    targets = [each.attrs.get("href") or each.attrs.get("src") for each in tokens(page)]
    for target in filter(None, targets):
        if "://" not in target:
            name, _, anchor = target.partition("#")
            path = page.parent / name if name else page
            assert path.exists(), target
            assert not anchor or anchor in anchors(path), target


def test_the_code_names_only_pages_that_exist():
    texts = [path.read_text("utf-8") for package in PACKAGES for path in package.rglob("*.py")]
    named = {name for text in texts for name in re.findall(r"docs/[\w/-]+\.md", text)}
    assert {name for name in named if not (ROOT / name).exists()} == set()


def test_the_architecture_names_every_folder_and_module_and_no_others():
    named = {span for span in spans(ROOT / "docs/architecture.md") if span.endswith((".py", "/"))}
    for name in named:
        assert any((home / name).exists() for home in [ROOT, *PACKAGES]), name
    modules = {path.name for package in PACKAGES for path in package.glob("[!_]*.py")}
    folders = {f"{p.parent.name}/" for package in PACKAGES for p in package.glob("*/__init__.py")}
    assert (modules | folders) - named == set()


def commands(text):
    """The arguments of each call of spanwatch in some lines of shell."""
    start = r"(?:^|/bin/|exec \w+ |uv run |&& )spanwatch +"
    calls = re.findall(start + r"(.*?)(?: [|>#&].*)?$", text.replace("\\\n", ""), re.MULTILINE)
    return [shlex.split(re.sub(r"[\[\]]", "", call)) for call in calls]


def parse(arguments, complete):
    """As the command line does, but for running it. A mention need not be `complete`."""
    command = typer.main.get_command(app)
    while hasattr(command, "commands") and arguments and not arguments[0].startswith("-"):
        command, arguments = command.commands[arguments[0]], arguments[1:]
    if complete or arguments:
        for parameter in command.params:
            parameter.required &= complete
        command.make_context("spanwatch", arguments)


@every_page
def test_the_command_line_understands_every_command(page):
    for texts, complete in ((blocks(page, "sh"), True), (spans(page), False)):
        for arguments in commands("\n".join(texts)):
            print("spanwatch", *arguments)
            parse(arguments, complete)


@pytest.mark.parametrize("wrong", ["replay a.csv", "replay a.csv --out b --sight c", "run tea"])
def test_a_wrong_command_would_be_noticed(wrong):
    (arguments,) = commands(f"spanwatch {wrong}  # a remark")
    with pytest.raises(Exception, match=r"Missing|No such option|not one of"):
        parse(arguments, complete=True)


def check_toml(text):
    """It is a site file or a part of one, settings, a grading rule, or Telegraf's."""
    document = tomllib.loads(re.sub(r"\$\{.*?\}", "https://example.org", text))
    assert document, "it is all comment"
    if all(isinstance(each, dict) and "kind" in each for each in document.values()):
        document = {"channels": document}
    if document.keys() <= Site.model_fields.keys():
        named = [*document.get("trees", ())]
        for source in document.get("sources", {}).values():
            named += source.get("layout", {}).get("series", ())
        channels = {name: {"kind": "displacement"} for name in named or ["joint"]}
        parse_site(tomlkit.dumps({"bridge": {"id": "b"}, "channels": channels} | document))
    elif "weights" in document:
        Rule.model_validate(document)
    elif document.keys() == {"outputs"}:
        [output] = document["outputs"].pop("influxdb_v2")
        assert (document["outputs"], output.keys()) == ({}, {"urls", "bucket", "token"})
    else:
        Config.model_validate(document)


@pages_with("toml")
def test_examples_in_toml_are_valid(page):
    for text in blocks(page, "toml"):
        check_toml(text)


@pytest.mark.parametrize(
    ("wrong", "word"),
    [
        ("[sources.a]\ndelai = '1h'", "delai"),
        ("a = { kind = 'crack', unti = 'mm' }", "unti"),
        ("[chanels]\nx = 1", "chanels"),
        ("[[routes]]\nname = 'a'\nto = ['${URL}']\nrepaet = '1h'", "repaet"),
        ("[[outputs.influxdb_v2]]\nurls = []\nbukcet = 'a'\ntoken = 'b'", "bukcet"),
    ],
)
def test_a_wrong_example_would_be_noticed(wrong, word):
    with pytest.raises((ValueError, AssertionError), match=word):
        check_toml(wrong)


@every_page
def test_no_example_escapes_its_check_by_its_label(page):
    for block in (each for each in tokens(page) if each.type in ("fence", "code_block")):
        assert block.info in ("toml", "sh", "python", "json", "yaml", "text", ""), block.content
        if block.info != "toml":
            with pytest.raises(tomllib.TOMLDecodeError):
                tomllib.loads(block.content)


def simulated_bridge(**options):
    bridge = simulate(responses=2, thermometers=1, interval="1h", **options)
    return bridge.readings[list(NAMES)].rename(columns=NAMES)


def given_to_the_examples(folder):
    """The names and files that the Python examples take for granted."""
    site, readings = parse_site(blocks(FIRST_HOUR, "toml")[0]), simulated_bridge(days=30)
    readings.to_csv(folder / "readings.csv")
    inspections = simulate_inspections(12, 8, components=["deck", "superstructure"])
    inspections = inspections.astype({"bridge": str}).replace("B000000", "09-00162")
    inspections[::2].to_csv(folder / "2022.txt", index=False)
    inspections[1::2].to_csv(folder / "2024.txt", index=False)
    update, reports = Monitor(site).process(readings), simulate_reports(60)
    return {
        **{"site": site, "readings": readings, "folder": folder, "paths": ["readings.csv"]},
        **{"monitor": Monitor(site), "results": update.results, "alerts": update.alerts},
        **{"texts": reports["text"], "grades": reports["grade"], "bridges": reports["bridge"]},
        "new_texts": reports["text"][:3],
    }


@pages_with("python")
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = given_to_the_examples(tmp_path)
    for example in blocks(page, "python"):
        exec(compile(example, page.name, "exec"), names)


def test_examples_in_docstrings_give_what_they_say():
    outcomes = []
    for package in PACKAGES:
        for path in package.rglob("*.py"):
            if ">>> " in path.read_text("utf-8"):
                parts = path.relative_to(package.parent).with_suffix("").parts
                outcomes.append(doctest.testmod(import_module(".".join(parts))))
    assert outcomes
    assert not any(outcome.failed for outcome in outcomes)


def test_the_first_hour_leads_from_logger_files_to_an_acknowledged_alert(tmp_path, monkeypatch):
    now = pd.Timestamp.now("UTC").floor("s")
    start = now.floor("D") - pd.Timedelta(days=61)
    readings = simulated_bridge(days=60, faults=[Step("joint_1", "2024-02-25", 5)])
    readings = readings.shift(freq=start - readings.index[0]).tz_convert("Europe/Zurich")
    (tmp_path / "logs").mkdir()
    for month, rows in readings.groupby(readings.index.strftime("%Y-%m")):
        rows.tz_localize(None).to_csv(tmp_path / "logs" / f"{month}.dat")
    site, settings = blocks(FIRST_HOUR, "toml")
    lines = "".join(blocks(FIRST_HOUR, "sh")).splitlines()
    convert, init, replay, serve, send, test_message, serve_live = [
        line for line in lines if line.startswith("spanwatch ")
    ]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(SPANWATCH).parent), prepend=os.pathsep)

    def run(line):
        done = subprocess.run(line, shell=True, capture_output=True, text=True, timeout=PATIENCE)
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    def serving(line):
        return Server(tmp_path, *commands(line)[0][1:])

    assert f"time,deck,joint,strain\n{start:%Y-%m-%dT%H:%M:%SZ}," in run(convert)
    run(init)
    assert parse_site(Path("site.toml").read_text("utf-8")).names == parse_site(site).names
    Path("site.toml").write_text(site, "utf-8")
    assert "Structural change at joint" in run(replay)
    assert Path("run/report.html").exists()

    with serving(serve) as server:
        monkeypatch.setenv("SPANWATCH_URL", server.url)
        assert f"Console: {server.url}/bridges/north" in run(send)
        alerts = server.get("/api/v1/alerts", params={"state": "open"}).json()
        alert = next(each for each in alerts if "joint" in each["channels"])
        assert "Acknowledge" in server.get(f"/alerts/{alert['id']}").text
        form = {"action": "acknowledge", "alert": alert["id"], "by": "Duty engineer"}
        server.post("/bridges/north/commands", data=form)
        eventually(lambda: server.get(f"/api/v1/alerts/{alert['id']}").json()["acknowledged_by"])

    Path("serve.toml").write_text(settings)
    with Webhook() as webhook:
        monkeypatch.setenv("NOTIFY_URL", webhook.url("pager"))
        assert "Delivered" in run(test_message)
        with serving(serve_live):
            Path("logs/today.dat").write_text(f"time,deck,joint,strain\n{now},10,90,0\n")
            eventually(lambda: any("limit" in title for title in webhook.titles("pager")))

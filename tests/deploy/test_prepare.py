import subprocess

import pytest
import yaml

from deploy.servers import DEPLOY, prepare
from services.harness import need
from spanwatch.common.errors import InputError
from spanwatch_services.web.access import Access

EXAMPLE = (DEPLOY / "settings" / "receivers.example.toml").read_text()
HOOK = '[[{}.webhook_configs]]\nurl = "http://127.0.0.1/é"\nsend_resolved = true\n'


def receivers(folder, text):
    """Whether anyone is told, and the receivers of a file that amtool accepts."""
    if text is not None:
        (folder / "receivers.toml").write_text(text, "utf-8")
    told = prepare["write_alertmanager"](DEPLOY / "alertmanager", folder / "receivers.toml", folder)
    file = folder / "alertmanager.yml"
    checked = subprocess.run([need("amtool"), "check-config", file], capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr
    return told, {each.pop("name"): each for each in yaml.safe_load(file.read_text())["receivers"]}


def test_with_no_file_alertmanager_starts_and_tells_nobody(tmp_path):
    told, found = receivers(tmp_path, None)
    assert (told, any(found.values())) == (False, False)


@pytest.mark.parametrize("text", [EXAMPLE, "\ufeff" + EXAMPLE.replace("\n", "\r\n")])
def test_an_audience_that_is_left_out_is_covered_by_the_others(tmp_path, text):
    told, found = receivers(tmp_path, text)
    assert told
    assert [len(found[name]["email_configs"]) for name in ("structural", "assets")] == [1, 2]
    assert (set(found["assets"]), set(found["watchdog"])) == (
        {"email_configs", "slack_configs"},
        {"webhook_configs"},
    )


def test_a_webhook_is_never_sent_resolved_or_the_watchdog_unasked(tmp_path):
    _, found = receivers(tmp_path, HOOK.format("sensors"))
    (address,) = found["structural"]["webhook_configs"]
    assert (address["send_resolved"], found["watchdog"]) == (False, {})


def test_a_pager_with_words_of_its_own_keeps_them_and_is_still_guarded_from_lapses(tmp_path):
    text = '[[sensors.pagerduty_configs]]\nrouting_key = "k"\ndescription = "Mine"'
    told, found = receivers(tmp_path, text)
    (address,) = found["structural-pagers"]["pagerduty_configs"]
    assert (told, found["structural"], address["send_resolved"]) == (True, {}, True)
    assert address["description"] == '{{ template "spanwatch.unless_lapsed" . }}Mine'


@pytest.mark.parametrize("step", ["", 'resolve_transition = "Done"'])
def test_jira_is_sent_resolved_only_if_it_is_known_how_to_close_an_issue(tmp_path, step):
    (file := tmp_path / "receivers.toml").write_text(f"[[assets.jira_configs]]\n{step}")
    prepare["write_alertmanager"](DEPLOY / "alertmanager", file, tmp_path)
    made = yaml.safe_load((tmp_path / "alertmanager.yml").read_text())["receivers"]
    (address,) = next(each for each in made if each["name"] == "assets-pagers")["jira_configs"]
    assert address["send_resolved"] == bool(step)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HOOK.format("structure"), '"structure" is not one of structural'),
        ('[structural.email_configs]\nto = "a@example.org"', "a line like"),
        ('structural = "a@example.org"', "a line like"),
        (HOOK.format("watchdog"), "nobody is told"),
        ("[[structural", "not valid TOML"),
    ],
)
def test_a_mistake_is_named_and_the_last_good_file_stays(tmp_path, text, cause):
    receivers(tmp_path, EXAMPLE)
    good = (tmp_path / "alertmanager.yml").read_text()
    with pytest.raises(InputError, match=cause):
        receivers(tmp_path, text)
    assert (tmp_path / "alertmanager.yml").read_text() == good


def test_removed_logins_stay_removed_but_prometheus_gets_a_new_token(tmp_path):
    access = Access(tmp_path / "access.json")
    prepare["make_secrets"](tmp_path, access)
    for name in ("admin", "loggers", "prometheus"):
        access.remove(name)
    prepare["make_secrets"](tmp_path, access)
    assert (access.credentials.operators, list(access.credentials.tokens)) == ({}, ["prometheus"])
    assert access.token((tmp_path / "prometheus" / "token").read_text())

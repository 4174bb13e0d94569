import pytest

from spanwatch.common.errors import InputError
from spanwatch_services.cli.client import Client


def test_another_web_server_at_the_address_is_named_as_such(webhook):
    with pytest.raises(InputError, match="is not spanwatch"):
        Client(webhook.url("", "http")).call("GET", "caller")


def test_readings_for_this_machine_never_go_to_the_office_proxy(webhook, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", webhook.url("", "http"))
    with pytest.raises(InputError):
        Client(webhook.url("", "http")).call("GET", "caller")
    assert [path for path, _ in webhook.received] == ["/api/v1/caller"]  # a proxy gets a whole URL


def test_a_file_that_is_no_certificate_is_named(tmp_path):
    (tmp_path / "ca.pem").write_text("not one")
    with pytest.raises(InputError, match=r"ca\.pem: cannot read a certificate"):
        Client("https://localhost", ca_file=tmp_path / "ca.pem")

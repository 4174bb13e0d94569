"""A rig whose bridge has a site file on disk."""

from services.harness import Rig
from spanwatch.site.file import load_site
from spanwatch_services.runtime.data_folder import DataFolder
from spanwatch_services.serve.fleet import Fleet

API = "/api/v1/bridges/b"
SITE = """\
[bridge]
id = "b"
name = "Test bridge"
timezone = "Europe/Zurich"

[channels]
# North abutment
joint = { kind = "displacement", unit = "mm", amber = { high = 50 }, red = { high = 100 } }  # 2019
level = { kind = "displacement", unit = "mm", red = { low = -30 } }
deck = { kind = "temperature", unit = "°C" }
"""


class EditingRig(Rig):
    def __init__(self, path, text=SITE):
        self.file = path / "sites" / "b.toml"
        self.file.parent.mkdir(exist_ok=True)
        if text:
            self.file.write_text(text, "utf-8")
        fleet = Fleet([self.file.parent], DataFolder(path / "data"), demo=False)
        self.files = fleet.files
        super().__init__(path / "data", fleet.sites, files=fleet.files)

    def watch_files(self):
        for _ in range(2):  # a file must stay the same for two looks
            self.files.check(self.service.watch)
        self.drain()

    def change(self, *changes, **signed):
        """Each is a channel, a key, and the old and new value."""
        changes = [dict(zip(("channel", "key", "old", "new"), c, strict=True)) for c in changes]
        body = {"changes": changes, "by": "Ann"} | signed
        return self.request_with_detector(f"{API}/settings", json=body)

    def undo(self, answer, by="Bob"):
        return self.command(action="undo", command=answer.json()["command"], by=by)

    def channel(self, name):
        """As the file has it, which must also be what is in force."""
        site = load_site(self.file)
        assert site == self.gateway.sites["b"] == self.store.state("b").site
        return site.channels[name]

    def history(self):
        return self.http.get(f"{API}/history").json()

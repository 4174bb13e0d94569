"""Write the Prometheus rules and Grafana dashboards: `python deploy/generate [FOLDER]`."""

import json
import sys
from pathlib import Path

import bridge_boards
import bridge_rules
import condition_board
import condition_rules
import incident_rules
import service_boards
import service_rules
import yaml
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from rule import Rule

NOTICE = "Written by `python deploy/generate`. Make changes there."


def _text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)


def _rule_file(**groups: list[Rule]) -> str:
    named = [{"name": f"spanwatch-{name}", "rules": rules} for name, rules in groups.items()]
    text = yaml.safe_dump({"groups": named}, sort_keys=False, width=100, allow_unicode=True)
    return f"# {NOTICE}\n{text}"


def main(folder: Path) -> None:
    yaml.SafeDumper.add_representer(str, _text)
    files = {
        "prometheus/rules.yml": _rule_file(
            bridges=bridge_rules.RULES,
            services=service_rules.RULES,
            condition=condition_rules.RULES,
        ),
        "prometheus/incidents.yml": _rule_file(incidents=incident_rules.RULES),
    }
    for board in (*bridge_boards.BOARDS, condition_board.CONDITION, *service_boards.BOARDS):
        built = board.description(NOTICE).build()
        text = json.dumps(built, cls=JSONEncoder, indent=1, ensure_ascii=False)
        files[f"grafana/dashboards/{built.uid.removeprefix('spanwatch-')}.json"] = text + "\n"
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")


main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1])

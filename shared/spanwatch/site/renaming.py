"""Give a channel another name, wherever a site refers to it."""

import ast
import keyword
import re
from typing import Any

from spanwatch.common.errors import InputError


def renamed_in(document: dict[str, Any], old: str, new: str) -> dict[str, Any]:
    """`document` is a site as JSON. The old name joins the channel's `formerly`."""
    if new in document["channels"]:
        raise InputError(f'there is a channel "{new}" already')

    def swapped(names: list[str]) -> list[str]:
        return [new if name == old else name for name in names]

    own = document["channels"][old]
    own["formerly"] = [*(name for name in own["formerly"] if name != new), old]
    for key in ("channels", "trees"):
        document[key] = dict(zip(swapped([*document[key]]), document[key].values(), strict=True))
    for channel in document["channels"].values():
        if channel["formula"]:
            channel["formula"] = _in_formula(channel["formula"], old, new)
        if derive := channel["derive"]:
            derive["of"] = swapped(derive["of"])
    for entry in (*document["events"], *document["commands"]):
        if "channels" in entry:
            entry["channels"] = swapped(entry["channels"])
    return document


def _in_formula(formula: str, old: str, new: str) -> str:
    """
    >>> _in_formula("max(max, 'max') - max_2", "max", "north 1")
    "max('north 1', 'north 1') - max_2"
    """
    text = re.sub(r"\s*\n\s*", " ", formula.strip())
    nodes = list(ast.walk(ast.parse(text, mode="eval")))
    functions = [node.func for node in nodes if isinstance(node, ast.Call)]
    uses: list[ast.expr] = [
        node
        for node in nodes
        if (isinstance(node, ast.Constant) and node.value == old)
        or (isinstance(node, ast.Name) and ast.get_source_segment(text, node) == old)
        if node not in functions
    ]
    data = text.encode()  # which is what the nodes' columns count
    written = new if new.isidentifier() and not keyword.iskeyword(new) else repr(new)
    for node in sorted(uses, key=lambda node: -node.col_offset):
        data = data[: node.col_offset] + written.encode() + data[node.end_col_offset :]
    return data.decode() if uses else formula

"""What a heading stands for, in plain tables, the NBI, InfoBridge and the SNBI."""

import re
from dataclasses import dataclass

from spanwatch.condition.inventory import COMPONENTS, INTERVAL
from spanwatch.formats.units import fold

_RATED = r"(cond(ition)?|co)?(rating|rate|rtg|state|code|score|grade|cs)?"


def _component(names: str, item: int, snbi: int) -> list[str]:
    """Its names, perhaps with its NBI item or a word such as "rating"; or the item alone."""
    return [
        rf"(nbi)?(item)?(0?{item})?(rating|cond(ition)?)?({names}){_RATED}(nbi|item)?(0?{item})?",
        rf"bc0{snbi}.*|(nbi|nbiitem|item|i)?0?{item}{_RATED}",
    ]


# Patterns for headings in lower case without spaces or punctuation, the surest first.
_ROLES = {
    "bridge": [
        r"\d{4}nbistructurenumber",  # InfoBridge's, which survives a renumbering
        r"bridge|structurenumber008|8structurenumber|bid01.*",
        r"(bridge|br|structure|struct?|str|asset|site)(id|number|num|no|nr|code|ref|key)|idsiten.*"
        r"|bauwerks?(nummer|nr)",
        r"id|structure|asset|bridgename|ponte|oae|puente|pont|bauwerk|brücke|橋梁名|橋名|桥梁名称|桥名",
    ],
    "date": [
        r"date|dateofinspect090|90(routine)?inspectiondate|bie02.*",
        r"(last|routine)?(inspection|insp|survey|exam)(date|dt)|inspected(on)?|surveyed"
        r"|date(of)?(last)?(inspection|inspected|insp|survey|surveyed)"
        r"|data|(prüf|prüfungs)?datum|fecha|点検(年月)?日|检[查测]日期",
        r"(inspection|insp|survey|file)?(year|yr)|year(of)?(inspection|inspected)"
        r"|ano|año|année|(prüf)?jahr|(点検)?(実施)?年度",
    ],
    "territory": [r"statecode001|1state(name|code)|bl01.*"],
    "deck": _component("deck|dk", 58, 1),
    "superstructure": _component("su?pe?r?(st|str|struc|struct|structure)?", 59, 2),
    "substructure": _component("sub(st|str|struc|struct|structu|structure)?", 60, 3),
    "culvert": _component("culverts?|culv?", 62, 4),
    "part": [
        r"(bridge|structure)?(component|element|part|member)s?(name|type)?|bauteil|部材名?|部位|构件",
        r"(span|element|elem|component)(id|no|nr|number)?|item",
    ],
    "year_built": [
        r"(27)?(year|yr)built(027)?|bw01.*|built|constructionyear|yearofconstruction|baujahr"
    ],
    INTERVAL: [
        r"inspectfreqmonths091|91(designated|routine)*inspectionfrequency.*|bie05.*"
        r"|(inspection|insp)?(interval|freq(uency)?)(in)?months"
    ],
    "name": [r"(structure|bridge)?name|facilitycarried007|7facilitycarried.*"],
    "rating": [
        r"rating",
        r"(overall)?cond(ition)?(rating|index|state|score|grade)?|overallrating|grade|bci|score"
        r"|nota|zustandsnote|判定区分|健全[性度]",
    ],
}
_SAYS_RATING = re.compile(
    r"(girder|beam|pier|abutment|bearing|foundation|truss|arch)(e?s)?" + _RATED
)


@dataclass(frozen=True)
class Columns:
    """Headings that the user names. The others are recognised."""

    bridge: str | None = None
    date: str | None = None
    ratings: tuple[str, ...] = ()  # several are a bridge's components
    keep: tuple[str, ...] = ()  # of an NBI file's many items, beyond the usual covariates


def simplify(heading: str) -> str:
    return re.sub(r"[\W_]", "", fold(heading))


def find_role(role: str, headings: list[str]) -> str | None:
    for pattern in _ROLES[role]:
        for heading in headings:
            if re.fullmatch(pattern, simplify(heading)):
                return heading
    return None


def find_named(name: str, headings: list[str]) -> str | None:
    """The heading that a user means, in any spelling. `deck` also finds DECK_COND_058."""
    alike = (heading for heading in headings if heading and simplify(heading) == simplify(name))
    found = name if name in headings else next(alike, None)
    return found or (find_role(name, headings) if name in _ROLES else None)


def as_component(heading: str) -> str | None:
    """
    >>> [as_component(each) for each in ("Super", "SUBRATING", "Item 58", "Deck area")]
    ['superstructure', 'substructure', 'deck', None]
    """
    return next((name for name in COMPONENTS if find_role(name, [heading])), None)


def may_rate_a_part(heading: str) -> bool:
    """Whether it names a load-bearing part that is none of the usual components."""
    return bool(_SAYS_RATING.fullmatch(simplify(heading)))

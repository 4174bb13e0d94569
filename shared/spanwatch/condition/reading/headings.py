"""What a heading stands for, in plain tables, the NBI, InfoBridge and the SNBI."""

import re
from dataclasses import dataclass

from spanwatch.condition.inventory import COMPONENTS, INTERVAL
from spanwatch.formats.units import fold
from spanwatch.formats.vocabulary import words_of

_RATING = "ratings?|ratin|rate|rat|rtn?g|rt|score|grade|gcr|cs|note|nota|判定|评分|等级"
_RATED = rf"(cond(ition)?|cnd|con?)?({_RATING}|state|code|index|r)?"
_RATED_FIRST = rf"({_RATING}|cond(ition)?(rating)?(of)?|cr|r|zustand)?"
_STRUCTURE = "(s|st|str|stru|struc|struct|structu|structur|structures?|estruc?tura)?"


def _component(names: str, item: int, snbi: int) -> list[str]:
    """Its names, perhaps with its NBI item or a word such as "rating"; or the item alone."""
    return [
        rf"(nbi)?(item)?(0?{item})?{_RATED_FIRST}({names}){_RATED}(nbi|item)?(0?{item})?",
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
    "deck": _component("(bridge)?decks?|dc?k|tablero|tabuleiro|tablier|床版|桥面系?", 58, 1),
    "superstructure": _component(f"su?pe?r?{_STRUCTURE}|(ü|ue)berbau|上部(工|構造|结构)", 59, 2),
    "substructure": _component(
        f"su?b{_STRUCTURE}|infraestruc?tura|unterbau|下部(工|構造|结构)", 60, 3
    ),
    "culvert": _component("culverts?|culv?t?|clvr?t?", 62, 4),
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
    "summary": [rf"(overall|bridge|lowest|worst|min(imum)?)?{_RATED}(\d{{4}})?|bci|gfp"],
}
_SAYS_RATING = re.compile(
    r"(girder|beam|pier|abutment|bearing|foundation|truss|arch)(e?s)?" + _RATED
)
# These two are looked for among the words of a heading. The first are rated, but not for condition.
_NO_CONDITION = re.compile(
    r"\b(channel|chan|waterway|approach|scour|load|posting|operating|inventory|sufficiency"
    r"|geometry|appraisal|priority|importance|consequence|risk)\b"
)
_FACT = re.compile(
    r"\b(lane|span(?!s? ?\d)|cell|number|num|no|count|age|year|month|district|region|county|zone"
    r"|owner|office|route|road|class|category|type|kind|material|design|length|len|width|height"
    r"|area|skew|clearance|lat|latitude|lon|long|longitude|a?adtt?|traffic|truck|percent|pct|speed"
    r"|detour|cost|weight|nhs|toll|urban|climate|salt|inspector|team|id|m|km|ft)s?\b"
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


def states_a_fact(heading: str) -> bool:
    """Whether it names something other than condition, however much its cells look like ratings.

    >>> [states_a_fact(each) for each in ("No. of spans", "Load rating", "Span 2", "Road grade")]
    [True, True, False, False]
    """
    words = " ".join([*words_of(heading), *re.findall(r"\d+$", heading)])
    says_rating = re.search(rf"\b({_RATING}|cond|condition)\b", words)
    is_item = re.fullmatch(r"(nbi)?(item)?0?61", simplify(heading))
    return bool(
        _NO_CONDITION.search(words) or ((is_item or _FACT.search(words)) and not says_rating)
    )


def may_rate_a_part(heading: str) -> bool:
    """Whether it names a load-bearing part that is none of the usual components."""
    return bool(_SAYS_RATING.fullmatch(simplify(heading)))

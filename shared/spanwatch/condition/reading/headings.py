"""What a heading stands for, in plain tables, the NBI, InfoBridge and the SNBI."""

import re
from dataclasses import dataclass

from spanwatch.formats.units import fold

# Patterns for headings in lower case without spaces or punctuation, the surest first.
_ROLES = {
    "bridge": [
        r"bridge|structurenumber008|8structurenumber|bid01.*",
        r"(bridge|structure|asset|site)(id|number|no|nr|code|ref|key)|idsiten.*",
        r"id|structure|asset|bridgename|ponte|oae|puente|pont|bauwerk|brücke",
    ],
    "date": [
        r"date|dateofinspect090|90(routine)?inspectiondate|bie02.*",
        r"(last)?(inspection|insp|survey)date|dateof(last)?inspection|inspected(on)?|data|datum|fecha",
        r"(inspection|insp|survey|file)?year|ano|año|année|jahr",
    ],
    "territory": [r"statecode001|1state(name|code)|bl01.*"],
    "deck": [r"(58)?deck(cond(ition)?)?(rating|058)?|bc01.*"],
    "superstructure": [r"(59)?superstructure(cond(ition)?)?(rating|059)?|bc02.*"],
    "substructure": [r"(60)?substructure(cond(ition)?)?(rating|060)?|bc03.*"],
    "culvert": [r"(62)?culverts?(cond(ition)?)?(rating|062)?|bc04.*"],
    "year_built": [r"(27)?yearbuilt(027)?|bw01.*|built|constructionyear|yearofconstruction"],
    "name": [r"(structure|bridge)?name|facilitycarried007|7facilitycarried.*"],
    "rating": [r"rating", r"condition(rating|index|state)?|grade|bci|score|nota"],
}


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


def is_year(heading: str) -> bool:
    return bool(re.fullmatch(r"(19|20)\d\d(\.0)?", heading))

"""Simulated inspection texts with known grades, for trials and tests."""

from typing import NamedTuple

import numpy as np
import pandas as pd


class _Language(NamedTuple):
    members: str
    defects: str  # one for each grade from 2 to 4, twice over
    found: str
    denied: str


LANGUAGES = {
    "en": _Language(
        "deck|box girder|pier|abutment|bearing|parapet",
        "hairline cracks|exposed rebar|section loss|surface rust|deep spalling|fractured steel",
        "The {member} shows {defect}. ",
        "The {member} shows no {defect}. ",
    ),
    "pt": _Language(
        "tabuleiro|caixão|pilar|encontro|aparelho de apoio|guarda-corpo",
        "fissuras finas|armadura exposta|perda de seção|ferrugem|desplacamento|ruptura do aço",
        "No {member} há {defect}. ",
        "No {member} não há {defect}. ",
    ),
    "de": _Language(
        "Überbau|Hohlkasten|Pfeiler|Widerlager|Lager|Geländer",
        "Haarrisse|freiliegende Eisen|Querschnittsverluste|Roststellen|Abplatzungen|Brüche",
        "Am {member} {defect}. ",
        "Am {member} keine {defect}. ",
    ),
    "ja": _Language(
        "床版|箱桁|橋脚|橋台|支承|高欄",
        "ひびわれ|鉄筋露出|断面欠損|表面の錆|剥離|破断",
        "{member}に{defect}が見られる。",
        "{member}に{defect}は見られない。",
    ),
    "zh": _Language(
        "桥面板|箱梁|桥墩|桥台|支座|栏杆",
        "细微裂缝|钢筋外露|截面损失|表面锈迹|混凝土剥落|钢材断裂",
        "{member}存在{defect}。",
        "{member}未见{defect}。",
    ),
}
GRADE_SHARES = (0.3, 0.42, 0.2, 0.08)


def simulate_reports(
    size: int, language: str = "en", seed: int = 0, slips: float = 0.05
) -> pd.DataFrame:
    """bridge, office, text and grade (1 is best), which is that of the worst defect found.

    The texts also deny defects of any grade. A share of the grades, `slips`, is off by one.
    """
    random, words = np.random.default_rng(seed), LANGUAGES[language]
    members, defects = words.members.split("|"), words.defects.split("|")
    grades = random.choice([1, 2, 3, 4], size, p=GRADE_SHARES)
    texts = []
    for grade in grades:
        sentences = []
        for number, member in enumerate(random.permutation(members)[: random.integers(2, 5)]):
            shown = grade if number == 0 else random.integers(1, grade + 1)
            sentence = words.found if shown > 1 else words.denied
            defect = shown - 2 + 3 * random.integers(2) if shown > 1 else random.integers(6)
            sentences.append(sentence.format(member=member, defect=defects[defect]))
        texts.append("".join(random.permutation(sentences)).strip())
    return pd.DataFrame(
        {
            "bridge": [f"B{number // 2:05}" for number in range(size)],
            "office": [f"Office {number // 2 % 8 + 1}" for number in range(size)],
            "text": texts,
            "grade": _slipped(grades, slips, random),
        }
    )


def weaken(reports: pd.DataFrame, characters: int, slips: float, seed: int = 0) -> pd.DataFrame:
    """Each text cut short, and a share of the numbered grades off by one."""
    grades = _slipped(reports["grade"].to_numpy(), slips, np.random.default_rng(seed))
    return reports.assign(text=reports["text"].str.strip().str[:characters], grade=grades)


def _slipped(grades: np.ndarray, slips: float, random: np.random.Generator) -> np.ndarray:
    errors = random.choice([-1, 0, 1], len(grades), p=[slips / 2, 1 - slips, slips / 2])
    return np.clip(grades + errors, grades.min(), grades.max())

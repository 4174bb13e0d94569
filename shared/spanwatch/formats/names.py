"""Which channel a heading refers to."""

import re
from collections import Counter

from spanwatch.formats.units import fold, split_unit
from spanwatch.site.schema import Site

_FORMULA_GUARD = re.compile(r"^'(?=[=+@-])")  # as `plain_csv` and spreadsheets write it


class Namer:
    """Matches headings with a site's channels, and remembers those that match none."""

    def __init__(self, site: Site | None) -> None:
        self.site = site
        self.unknown: dict[str, None] = {}
        self.measured = [name for name in site.names if name in site.measured] if site else []
        self._former = site.renamed if site else {}
        self._known = {*self.measured, *self._former}
        alike = Counter(map(fold, self._known))
        self._folded = {fold(name): name for name in self._known if alike[fold(name)] == 1}

    def channels(self, headings: list[str]) -> list[str | None]:
        """The channel for each of one table's headings; None for those to leave out."""
        headings = [_FORMULA_GUARD.sub("", heading) for heading in headings]
        bare = [split_unit(heading)[0] for heading in headings]
        if self.site is None:
            uses = Counter(bare)
            return [b if uses[b] == 1 else h for h, b in zip(headings, bare, strict=True)]

        exact = self._known.intersection(headings + bare)
        names = [self._match(*spellings, exact) for spellings in zip(headings, bare, strict=True)]
        self.unknown |= {h: None for h, name in zip(headings, names, strict=True) if name is None}
        return [self._former.get(name, name) if name else None for name in names]

    def channel(self, name: str) -> str | None:
        """For a name that comes alone. One that matches none is not remembered."""
        name = _FORMULA_GUARD.sub("", name)
        bare = split_unit(name)[0]
        found = self._match(name, bare, self._known & {name, bare})
        return self._former.get(found, found) if found else None

    def _match(self, heading: str, bare: str, exact: set[str]) -> str | None:
        for spelling in (heading, bare):
            if spelling in exact:
                return spelling
        alike = self._folded.get(fold(heading)) or self._folded.get(fold(bare))
        return None if alike in exact else alike

"""Which parts make up which corpus, and what it is called."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from hfmulti.building.scratch import key_of
from hfmulti.errors import HfmultiError
from hfmulti.read import Part
from hfmulti.store import Corpus

_LONGEST_NAME = 80  # `datasets` puts a config's name into the names of its own files


@dataclass
class Group:
    """A corpus that is yet to be built."""

    category: str
    languages: tuple[str, ...]
    one_way: bool
    parts: list[Part] = field(default_factory=list)

    @property
    def name(self) -> str:
        codes = "-".join(self.languages)
        if len(codes) > _LONGEST_NAME:
            codes = f"{len(self.languages)}way-{key_of(sorted(self.languages))[:6]}"
        return codes if self.category == "main" else f"{self.category}.{codes}"

    @property
    def splits(self) -> set[str]:
        return {part.split for part in self.parts}


def group(parts: Sequence[Part], stored: Sequence[Corpus] = ()) -> list[Group]:
    """A corpus keeps the direction that it is `stored` in; a new one takes that of its first training part."""
    directions = {(corpus.category, frozenset(corpus.languages)): corpus.languages for corpus in stored}
    groups: list[Group] = []
    by_languages: dict[object, list[Group]] = {}
    for part in sorted(parts, key=lambda part: (part.split != "train", not part.one_way)):
        key = part.category, frozenset(part.languages)
        rivals = by_languages.setdefault(key, [])
        if not (home := _home(part, rivals)):
            languages = part.languages if part.one_way else directions.get(key, part.languages)
            rivals.append(home := Group(part.category, languages, part.one_way))
            groups.append(home)
        home.parts.append(part)
    names: dict[str, Group] = {}
    for each in groups:
        if (other := names.setdefault(each.name.lower(), each)) is not each:
            raise HfmultiError(
                f"{other.parts[0].files[0]} and {each.parts[0].files[0]} are different corpora, but both would be "
                f"called {each.name}. Give one another category."
            )
    return sorted(groups, key=lambda each: (each.category != "main", each.category, each.languages))


def _home(part: Part, rivals: list[Group]) -> Group | None:
    same_way = next((each for each in rivals if each.languages == part.languages), None)
    if part.split != "train":
        return same_way or next((each for each in rivals if not (each.one_way and part.one_way)), None)
    if part.one_way:
        return same_way
    if rivals and rivals[0].one_way:
        raise HfmultiError(
            f"{rivals[0].parts[0].files[0]} is one-way and {part.files[0]} is not, so they cannot be one corpus. "
            "Give the one-way files a category of their own, such as bt."
        )
    return rivals[0] if rivals else None

"""Translate ICU's regular expressions, which MindSpore uses, for the `regex` library.

The two read much of the same syntax differently, so nothing is passed through: each construct is rewritten in a form
with one meaning, or refused. Flags are applied here, and the result needs none but `regex.V1`.
"""

from collections import defaultdict
from functools import cache
from typing import NamedTuple, NoReturn

import regex
import unicodedata2

from hfmulti.text.unicode import characters

LINE_END = r"[\n-\r\x85\u2028\u2029]"
ANY = r"[\x00-\U0010ffff]"
FINAL_LINE_END = rf"(?=\Z|\r\n\Z|(?!(?<=\r)\n){LINE_END}\Z)"
SETS = {"d": r"\p{Nd}", "s": r"\p{White_Space}", "w": r"\p{Word}", "h": r"[\t\p{Zs}]", "v": LINE_END}
UNSEEN = r"[\p{Grapheme_Extend}\p{Cf}]"  # ICU's word boundaries look through these
AFTER_WORD = rf"[\w--{UNSEEN}]{UNSEEN}*"
BOUNDARY = rf"(?:(?:(?=\w)(?<!{AFTER_WORD})|(?!\w)(?<={AFTER_WORD}))(?!{UNSEEN}))"
ESCAPES = {
    "A": r"\A",
    "z": r"\Z",
    "Z": FINAL_LINE_END,
    "b": BOUNDARY,
    "B": f"(?!{BOUNDARY})",
    "R": rf"(?>\r\n|{LINE_END})",
    "X": r"\X",
}
CONTROLS = {"a": "\a", "e": "\x1b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
NOT_BLOCKS = {"IDC": "ID_Continue", "VS": "Variation_Selector"}  # `regex` reads these as names of blocks
NAME = "[A-Za-z][A-Za-z0-9]*"
LONGEST_CASELESS = 100_000  # characters of translation for one literal


class UnsupportedSyntax(ValueError):
    """A pattern that ICU may accept, but that has no translation here."""


class Part(NamedTuple):
    """`kind` is "set" (one character of a set), "repeat", "caseless" (a literal still to be spelt out) or "other"."""

    kind: str
    text: str


def translate(pattern: str) -> list[Part]:
    """Parts whose texts, joined, match what ICU matches."""
    parts, result, literal = _Parser(pattern).parts(), [], ""
    for part, following in zip(parts, [*parts[1:], Part("other", "")], strict=False):
        if literal and (part.kind != "caseless" or following.kind == "repeat"):
            result.append(_caseless(literal))
            literal = ""
        if part.kind == "caseless":
            literal += part.text
        else:
            result.append(part)
    return [*result, _caseless(literal)] if literal else result


class _Parser:
    def __init__(self, pattern: str) -> None:
        self.pattern, self.at = pattern, 0
        self.scopes: list[set[str]] = [set()]  # the flags of each open group
        self.groups = 0
        self.found: list[str] = []  # the groups of the last `take`

    def take(self, syntax: str) -> bool:
        """Move past `syntax` if it comes next."""
        if match := regex.compile(syntax, regex.DOTALL).match(self.pattern, self.at):
            self.at, self.found = match.end(), [match[0], *match.groups("")]
        return bool(match)

    def refuse(self, why: str, at: int | None = None) -> NoReturn:
        raise UnsupportedSyntax(f"{why}, at position {self.at if at is None else at}")

    def parts(self) -> list[Part]:
        parts: list[Part] = []
        while self.at < len(self.pattern):
            flags = self.scopes[-1]
            if self.take(r"\(\?#[^)]*\)") or ("x" in flags and self.take(r"\p{Pattern_White_Space}|#[^\n\r]*")):
                continue
            if self.take(r"(?:[*+?]|\{[0-9]+(?:,[0-9]*)?\})[?+]?"):
                if not parts or parts[-1].kind == "repeat" or not parts[-1].text:
                    self.refuse("nothing to repeat", self.at - len(self.found[0]))
                if self.found[0] in ("*+", "++") and parts[-1].kind == "other":  # ICU fails if it matches nothing
                    self.refuse("a possessive repeat must follow a character or a set; write (?>(...)+) for a group")
                parts.append(Part("repeat", self.found[0]))
            elif (character_set := self.set()) is not None:
                parts.append(Part("set", character_set))
            elif self.take(r"\."):
                parts.append(Part("other", rf"(?>\r\n|{ANY})") if "s" in flags else Part("set", f"[^{LINE_END}]"))
            elif (structure := self.structure(flags)) is not None:
                parts.append(Part("other", structure))
            else:
                literal = self.found[1] if self.take(r"\\Q(.*?)(?:\\E|\Z)") else self.character()
                parts += [Part("caseless", c) if "i" in flags else Part("set", _escaped(c)) for c in literal]
        if len(self.scopes) > 1:
            self.refuse("a group is not closed")
        return parts

    def structure(self, flags: set[str]) -> str | None:
        """Groups, alternatives, anchors and back-references."""
        if self.take(r"\(\?(?=[-imsx])([imsx]*)(?:-([imsx]*))?([:)])"):
            _, on, off, end = self.found
            self.scopes[len(self.scopes) - (end == ")") :] = [(flags | set(on)) - set(off)]
            return "(?:" if end == ":" else ""
        if self.take(rf"\(\?(?:[:>]|<?[=!])|(\(\?<{NAME}>|\((?![?*]))"):
            self.scopes.append(flags)
            self.groups += bool(self.found[1])
            return self.found[0]
        if len(self.scopes) > 1 and self.take(r"\)"):
            self.scopes.pop()
            return ")"
        if self.take(r"\|"):
            return "|"
        if self.take(r"\^"):
            return rf"(?:\A|(?<={LINE_END})(?!\Z|(?<=\r)\n))" if "m" in flags else r"\A"
        if self.take(r"\$"):
            return rf"(?=\Z|(?!(?<=\r)\n){LINE_END})" if "m" in flags else FINAL_LINE_END
        if self.take(rf"\\([{''.join(ESCAPES)}])"):
            return ESCAPES[self.found[1]]
        if self.take(rf"\\([1-9][0-9]*)|\\k<({NAME})>"):
            if "i" in flags or (len(self.found[1]) > 1 and int(self.found[1]) > self.groups):
                self.refuse(r"a back-reference under (?i), or followed by a digit, is not supported")
            return rf"\g<{self.found[1] or self.found[2]}>"
        if self.take(r"[(){]"):
            self.refuse(f"unsupported or misplaced {self.pattern[self.at - 1 : self.at + 2]!r}", self.at - 1)
        return None

    def character(self) -> str:
        if self.take(r"\\x\{(\p{AHex}{1,6})\}|\\x(\p{AHex}{1,2})|\\u(\p{AHex}{4})|\\U(\p{AHex}{8})"):
            return code_point("".join(self.found[1:]))
        if self.take(r"\\0([0-3][0-7]{2}|[0-7]{1,2})"):
            return chr(int(self.found[1], 8))
        if self.take(r"\\c([A-Za-z])"):
            return chr(ord(self.found[1]) % 32)
        if self.take(r"\\N\{([^}]+)\}"):
            try:
                return str(unicodedata2.lookup(self.found[1]))
            except KeyError:
                self.refuse(f"no character is named {self.found[1]!r}")
        if self.take(rf"\\([{''.join(CONTROLS)}])"):
            return CONTROLS[self.found[1]]
        if self.take(r"\\([^A-Za-z0-9])|([^\\])"):
            return self.found[1] or self.found[2]
        self.refuse(f"unsupported escape {self.pattern[self.at : self.at + 2]!r}")

    def set(self) -> str | None:
        """A shorthand, a property or a set in brackets."""
        if self.take(r"\\([dswhvDSWHV])"):
            letter = self.found[1]
            return SETS[letter] if letter.islower() else f"[^{SETS[letter.lower()]}]"
        if self.take(r"\\([pP])\{([\w =.-]+)\}|\[:(\^?)([\w =.-]+):\]"):
            _, letter, name, caret, posix_name = self.found
            name = name or posix_name
            return self.bracketed(rf"\p{{{NOT_BLOCKS.get(name.upper(), name)}}}", letter == "P" or caret == "^")
        if not self.take(r"\[(\^?)"):
            return None
        negated, items = bool(self.found[1]), self.set_item()
        while not self.take(r"\]"):
            if self.take(r"&&|--"):
                if "i" in self.scopes[-1]:
                    self.refuse("set operators are not supported under (?i)")
                operator, right = self.found[0], self.set_item()
                while not regex.match(r"&&|--|\]", self.pattern, pos=self.at):
                    right += self.set_item()
                items = f"[[{items}]{operator}[{right}]]"
            else:
                items += self.set_item()
        return self.bracketed(items, negated)

    def set_item(self) -> str:
        if self.at == len(self.pattern):
            self.refuse("a set is not closed")
        if regex.match(r"[-&](?:\[|\\[pP])|&&|--|(?<=&&|--)\]", self.pattern, pos=self.at):
            self.refuse("write set operators as && or --, between two sets, and a literal - or & with a backslash")
        if "x" in self.scopes[-1] and self.take(r"-?[\p{Pattern_White_Space}#]"):
            self.refuse("under (?x), write a space or # in a set with a backslash")
        if (nested := self.set()) is not None:
            return nested
        if self.take(r"\\Q(.+?)\\E(?!-)"):
            return "".join(map(_escaped, self.found[1]))
        first = self.character()
        return f"{_escaped(first)}-{_escaped(self.character())}" if self.take(r"-(?![-\[\]]|\Z)") else _escaped(first)

    def bracketed(self, items: str, negated: bool = False) -> str:
        """Under (?i), a set gains the other cases of its members before it is negated."""
        if "i" in self.scopes[-1]:
            inside = set(regex.findall(f"[{items}]", "".join(_cases().values()), regex.V1))
            items += "".join(map(_escaped, sorted({o for c in inside for o in _cases()[c.casefold()]} - inside)))
        return f"[{'^' * negated}{items}]"


def code_point(digits: str) -> str:
    if (point := int(digits, 16)) > 0x10FFFF or 0xD800 <= point < 0xE000:
        raise UnsupportedSyntax(
            f"U+{point:04X} is not a character; write one above U+FFFF as \\U0001F600, not as a pair"
        )
    return chr(point)


def _caseless(literal: str) -> Part:
    """Every text with the same case folding: `ss` also matches `ß`, and `i` matches neither `İ` nor `ı`."""
    folded = literal.casefold()

    def one(piece: str) -> str:
        return f"[{''.join(map(_escaped, _cases().get(piece, piece)))}]"

    def between(start: int, end: int) -> list[str]:
        """The ways to begin at `start` within a stretch that ends at `end`."""
        stops = [stop for stop in range(start + 1, min(start + 3, end) + 1) if stop == start + 1 or fits(start, stop)]
        return [one(folded[start:stop]) + tails[stop] for stop in stops]

    def fits(start: int, stop: int) -> bool:
        return folded[start:stop] in _cases()

    # Alternatives multiply, so cut wherever no character's folding could lie across the cut.
    crossed = {
        cut for at in range(len(folded)) for size in (2, 3) if fits(at, at + size) for cut in (at + 1, at + size - 1)
    }
    stretches, end, tails = [], len(folded), {len(folded): ""}
    for start in reversed(range(len(folded))):
        ways = between(start, end)
        tails[start] = ways[0] if len(ways) == 1 else f"(?:{'|'.join(ways)})"
        if len(tails[start]) > LONGEST_CASELESS:
            raise UnsupportedSyntax(f"under (?i), {literal!r} has too many spellings")
        if start not in crossed:
            stretches.append(tails[start])
            end, tails[start] = start, ""
    return Part("set", one(folded)) if len(folded) == 1 else Part("other", f"(?:{''.join(reversed(stretches))})")


@cache
def _cases() -> dict[str, str]:
    """For each case folding, the characters that fold to it."""
    cases: dict[str, str] = defaultdict(str)
    for character in characters(r"\p{Cased}"):
        cases[character.casefold()] += character
    return dict(cases)


def _escaped(character: str) -> str:
    return f"\\U{ord(character):08x}"

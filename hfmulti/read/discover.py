"""From files to parts: which belong together, in which languages, split and category."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import PurePosixPath

from hfmulti.errors import HfmultiError
from hfmulti.read import names
from hfmulti.read.files import File
from hfmulti.read.formats import Hint, Unrecognised, aligned_reader, table_readers
from hfmulti.read.languages import best_match, is_code, is_common
from hfmulti.read.listing import Listed
from hfmulti.read.parts import MAIN, MONO, Part, Reader, Skipped, Split
from hfmulti.read.recipe import ReadOptions, check_language
from hfmulti.read.shape import check_kept

_NOT_CORPORA = re.compile(r"(?i)(readme|licen[cs]e|copying|changelog|notice|dict|vocab|codes|bpecodes)($|\.)")
_ALSO_FILE_TYPES = ("as", "cs", "el", "gd", "ko", "la", "lo", "mk", "ml", "ms", "nb", "pl", "ps", "pt", "so", "ts")
_MONO_STEM = re.compile(r"(?i)mono(lingual)?($|[._-])")


@dataclass
class _Named:
    """A file, with what its name and folders say."""

    listed: Listed
    name: names.Name
    folders: list[str]  # less the ones that gave a pair or a language
    mono: bool


@dataclass
class _Group:
    texts: list[_Named] = field(default_factory=list)
    sides: list[_Named] = field(default_factory=list)


def discover(listing: Iterable[Listed | Skipped], options: ReadOptions, lenient: bool = False) -> list[Part | Skipped]:
    """Every file ends up in a part or is skipped with a reason. With `lenient`, an error is such a reason."""
    found: list[Part | Skipped] = []
    groups: dict[tuple[object, ...], _Group] = defaultdict(_Group)
    for item in listing:
        if isinstance(item, Skipped):
            found.append(item)
            continue
        named = _named(item, options)
        name = named.name
        if _NOT_CORPORA.match(name.stem) and not item.named:
            found.append(Skipped(item.file.name, "not a corpus, by its name"))
        elif name.format not in (None, "text", "sgml"):
            found += _attempt(partial(_table, named, options), [named], lenient)
        elif name.side or name.language:
            place = item.file.path if item.file.member else item.file.path.parents[len(item.folders)]
            key = (place, *named.folders, name.stem, name.language if named.mono else None)
            group = groups[*key, name.format == "sgml", *(name.pairs if not named.mono else ())]
            (group.sides if name.side else group.texts).append(named)
        else:
            found.append(_skip(named, _why_unknown(named)))
    _adopt_sides(groups)
    for group in groups.values():
        found += _attempt(partial(_aligned, group, options), group.texts + group.sides, lenient)
    return found


def explicit_part(files: Mapping[str, Listed], options: ReadOptions) -> Part:
    """Aligned files whose languages and columns a recipe gives."""
    languages = options.languages or [key for key in files if key not in names.SIDE_FILES and _is_language(key)]
    if not languages or not set(languages) <= set(files):
        raise HfmultiError(f"`files` has the keys {list(files)}. It needs one for each language, and `languages` "
                           "lists those if they are not ordinary codes.")  # fmt: skip
    kept = {names.SIDE_FILES.get(key, key): item.file for key, item in files.items() if key not in languages}
    check_kept(kept)
    named = [_named(files[code], options) for code in languages]
    format_ = options.format or named[0].name.format
    reader = aligned_reader({code: files[code].file for code in languages}, kept, format_, options)
    # One evaluation name among the files is enough.
    return _part(reader, max(named, key=lambda each: _speaks_of_evaluation(each.name.stem)), options)


def _is_language(key: str) -> bool:
    return is_code(key) or key in names.ROLES


def _speaks_of_evaluation(name: str) -> bool:
    return bool(set(names.splits_in(name)) - {"train"})


def _named(item: Listed, options: ReadOptions) -> _Named:
    filename = PurePosixPath(item.file.name).name
    wanted = options.languages or []
    mono = any(map(names.is_mono, (*item.around, *item.folders, options.category or ""))) or len(wanted) == 1
    name, folders = names.parse(filename, mono), list(item.folders)
    name.format = options.format or name.format
    mono = mono or (bool(_MONO_STEM.match(name.stem)) and not name.pairs)
    for folder in reversed(item.folders):
        if pairs := names.pair_of_folder(folder):
            folders.remove(folder)
            name.pairs = name.pairs or pairs
        elif is_common(folder) and name.language in (None, folder) and not name.pairs and name.format:
            folders.remove(folder)
            name.language = folder
    if len(wanted) == 2 and not (len(name.pairs) == 1 and name.language and set(name.pairs[0]) != set(wanted)):
        name.pairs = [name.pairs[0] if name.pairs[:1] == [(wanted[1], wanted[0])] else (wanted[0], wanted[1])]
    for outer in reversed(item.around):
        if not name.pairs and not mono and (name.language is None or name.language in re.split(r"[-.]", outer)):
            name.pairs = names.parse(outer.removesuffix(".zip") + ".tsv").pairs if "-" in outer else []
    if mono and len(wanted) == 1 and not name.side and (item.named or name.format or not name.language):
        name.language = name.language if name.language and not name.loose and not item.named else wanted[0]
    if len(name.pairs) == 1 and not mono:
        if name.language == "mt" and "mt" not in name.pairs[0]:  # machine translation, not Maltese
            name.language, name.role = None, 1
        if name.role is not None and not name.language and not name.side:
            name.language = name.pairs[0][name.role]
    return _Named(item, name, folders, mono)


def _adopt_sides(groups: dict[tuple[object, ...], _Group]) -> None:
    """Join train.en-de.align to train.en and train.de, and train.score to a monolingual file."""
    for key, group in list(groups.items()):
        if group.sides and not group.texts and len(pairs := group.sides[0].name.pairs) == 1 and key[:-1] in groups:
            host = groups[key[:-1]]
            if {text.name.language for text in host.texts} == set(pairs[0]):
                host.sides += groups.pop(key).sides
                for text in host.texts:
                    text.name.pairs = pairs


def _aligned(group: _Group, options: ReadOptions) -> list[Part | Skipped]:
    texts, skipped = _credible(group.texts, options)
    if not texts:
        return [*skipped, *(_skip(side, "a side file with no text files of the same name") for side in group.sides)]
    first = texts[0]
    if len(texts) == 1 and not group.sides and first.name.format is None and not first.mono and not first.name.pairs:
        pairs = names.pair_of_folder(first.name.language or "")
        if pairs:  # corpus.en-de, with both languages in one file
            return [*skipped, *_table(replace(first, name=replace(first.name, pairs=pairs, format="tsv")), options)]
    by_language = _one_each((text.name.language or "", text.listed.file) for text in texts)
    kept = _one_each((side.name.side or "", side.listed.file) for side in group.sides)
    if first.name.pairs and not first.mono:
        pair = next((pair for pair in first.name.pairs if set(pair) == set(by_language)), None)
        if not pair:
            missing = " or ".join(sorted({code for pair in first.name.pairs for code in pair} - set(by_language)))
            raise HfmultiError(
                f"{first.listed.file} has no partner: no file of the same name holds its {missing} side. "
                "Add that file, or move this one under mono/ if it is monolingual."
            )
        order: Sequence[str] = pair
    else:
        roles = {text.name.language: text.name.role for text in texts}
        order = sorted(by_language, key=lambda code: (roles[code] != 0, code))
        if "alignment" in kept and not options.languages and 0 not in roles.values():
            raise HfmultiError(
                f"{kept['alignment']} does not say which language its links start from. "
                f"Put the pair in its name ({first.name.stem}.{'-'.join(order)}.align), or set `pair`."
            )
    if options.languages and set(options.languages) <= set(order):
        if "alignment" in kept and first.name.pairs and list(order) != options.languages:
            raise HfmultiError(f"{kept['alignment']} links {'-'.join(order)}: give `languages` in that order.")
        order = options.languages
    elif options.languages:
        raise HfmultiError(f"{first.listed.file} has {list(order)} under its name, not {options.languages}.")
    reader = aligned_reader({code: by_language[code] for code in order}, kept, first.name.format, options)
    return [*skipped, _part(reader, first, options)]


def _credible(texts: list[_Named], options: ReadOptions) -> tuple[list[_Named], list[Skipped]]:
    """Those files of a group whose endings are languages, and the others."""
    good, skipped = [], []
    for text in texts:
        code, pairs = text.name.language or "", text.name.pairs
        if options.languages and not any(best_match(wanted, [code]) for wanted in options.languages):
            skipped.append(Skipped(text.listed.file.name, f"{code} is not among the languages asked for"))
        elif pairs and not text.mono and not any(code in pair for pair in pairs):
            skipped.append(_skip(text, f"{code} is not a language of the pair {'-'.join(pairs[0])}"))
        else:
            good.append(text)
    if len(good) == 1 and not (good[0].mono or good[0].name.pairs or options.languages):
        name, code = good[0].name, good[0].name.language or ""
        doubtful = name.loose or not is_common(code) or (code in _ALSO_FILE_TYPES and not name.format)
        if doubtful and not names.splits_in(name.stem) and not (good[0].listed.named and is_common(code)):
            return [], [*skipped, _skip(good[0], f"{code} may not be a language; if it is, move the file under mono/")]
    return good, skipped


def _one_each(items: Iterable[tuple[str, File]]) -> dict[str, File]:
    files: dict[str, File] = {}
    for key, file in items:
        if files.setdefault(key, file) != file:
            raise HfmultiError(f"{files[key]} and {file} both hold the {key} side of one corpus. Remove one of them.")
    return files


def _table(named: _Named, options: ReadOptions) -> list[Part | Skipped]:
    file, name = named.listed.file, named.name
    try:
        readers = table_readers(file, name.format or "", Hint(name.pairs, name.language, named.mono), options)
    except Unrecognised as error:
        # A table that is named like a corpus surely is one.
        surely = name.pairs or options.columns or names.is_plain_split(name.stem)
        if surely and not error.other_kind:
            raise HfmultiError(f"{file}: {error}") from None
        return [_skip(named, str(error))]
    except HfmultiError as error:
        raise HfmultiError(str(error) if str(file) in str(error) else f"{file}: {error}") from None
    notes = [Skipped(file.name, f"read, but for {note}") for reader in readers if (note := reader.left_out())]
    return [*(_part(reader, named, options) for reader in readers), *notes]


def _attempt(read: Callable[[], list[Part | Skipped]], files: list[_Named], lenient: bool) -> list[Part | Skipped]:
    try:
        return read()
    except HfmultiError as error:
        if not lenient:
            raise
        return [Skipped(named.listed.file.name, str(error).removeprefix(f"{named.listed.file}: ")) for named in files]


def _skip(named: _Named, reason: str) -> Skipped:
    if named.listed.named:
        raise HfmultiError(f"{named.listed.file}: {reason}")
    return Skipped(named.listed.file.name, reason)


def _why_unknown(named: _Named) -> str:
    filename = named.listed.file.name
    if re.search(r"(?i)\.(tar(\.\w+)?|tgz|7z|rar|zip)$", filename):
        return "an archive that must be unpacked first"
    if re.search(r"(?i)\.(xlsx?|ods)$", filename):
        return "a workbook: save it as CSV in UTF-8"
    if named.name.role is not None:
        return "its name gives a side but no language: set `pair`, as in `pair: en-de`"
    return "its name gives no language or known format"


def _part(reader: Reader, named: _Named, options: ReadOptions) -> Part:
    for code in reader.languages:
        check_language(code)
    split, evaluation_set = _split(named, options, reader.usual_split)
    folders = [f for f in named.folders if not names.is_plain_split(f) and not _speaks_of_evaluation(f)]
    mono = [folder for folder in (*named.listed.around, *folders) if names.is_mono(folder)]
    category = names.as_category(*(mono[-1:] or folders)) or (MONO if len(reader.languages) == 1 else MAIN)
    name = reader.files[0].name
    return Part(reader, name, options.category or category, split, bool(options.one_way), evaluation_set)


def _split(named: _Named, options: ReadOptions, usual: Split) -> tuple[Split, str]:
    """The split, and the name of the evaluation set."""
    stem = named.name.stem
    folders = [folder for folder in named.folders if names.splits_in(folder)]
    evaluation_set = names.set_name(*(f for f in folders if not names.is_plain_split(f)), stem)
    if options.split:
        return options.split, evaluation_set  # type: ignore[return-value]
    said = [split for name in (stem, *reversed(folders)) for split in names.splits_in(name)]
    if "train" in said and len(set(said)) > 1:
        raise HfmultiError(
            f"{named.listed.file} is named both as training and as evaluation data. "
            "Rename or move it, or give its `split` in a recipe."
        )
    if folders and names.is_plain_split(folders[-1]) and not names.is_plain_split(stem):
        return names.splits_in(folders[-1])[0], evaluation_set  # dev/newstest2013.de
    for outer in reversed(named.listed.around if not said else ()):
        if names.splits_in(outer) and (outer.endswith(".zip") or re.fullmatch(r"(?i)[a-z]+[-_]?(\d\d+)?", outer)):
            return names.splits_in(outer)[0], names.set_name(outer.removesuffix(".zip"), stem)
    return (said[0] if said else usual), evaluation_set

"""XML, streamed a unit at a time. No entity is expanded, nothing is fetched, and elements nest at most 256 deep."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
from lxml import etree

from hfmulti.errors import HfmultiError
from hfmulti.read import lines as text
from hfmulti.read.files import File
from hfmulti.read.shape import shaped

Element = Any
XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_FEED_BYTES = 1 << 16  # the tree of this much stays in the processor's cache
# Inline codes of TMX and XLIFF. What they hold is markup of the original document.
_CODES = frozenset(("bpt", "ept", "it", "ph", "ut"))


def root_of(file: File, encoding: str | None) -> Element:
    """The root element, without most of its content."""
    parser = _parser(encoding, events=("start",))
    with _parsing(file, encoding) as stream:
        for _ in range(text.MAX_ROW_BYTES >> 9):
            chunk = stream.read(1 << 9)
            parser.feed(chunk) if chunk else parser.close()
            for _, root in parser.read_events():
                dtd = root.getroottree().docinfo.internalDTD
                if dtd is not None and next(dtd.iterentities(), None) is not None:
                    raise HfmultiError(f"{file} declares entities, which are never expanded. Write them out as text.")
                return root
    raise HfmultiError(f"{file} has no element in its first {text.MAX_ROW_BYTES >> 20} MiB, the limit.")


def units(file: File, encoding: str | None, tag: str) -> Iterator[list[Element]]:
    """The elements with this tag, some at a time. Each is emptied once the next ones are asked for."""
    parser, since_last = _parser(encoding, events=("end",), tag=tag), 0
    with _parsing(file, encoding) as stream:
        while chunk := stream.read(_FEED_BYTES):
            parser.feed(chunk)
            since_last += len(chunk)
            if found := [element for _, element in parser.read_events()]:
                node, since_last = found[-1].getroottree().getroot(), 0
                yield found
                found.clear()  # lxml frees an element quickly only if Python does not hold it
                while node.tag != tag and len(node):
                    del node[:-1]
                    node = node[-1]
            elif since_last > text.MAX_ROW_BYTES:
                raise HfmultiError(
                    f"{file} goes on for more than {text.MAX_ROW_BYTES >> 20} MiB, the limit, in a unit."
                )
        parser.close()
        yield [element for _, element in parser.read_events()]


def start_tags(file: File, encoding: str | None, name: str) -> list[dict[str, str]]:
    """The attributes of an element's start tags, each distinct set once. Far quicker than parsing the file."""
    pattern, found, rest = re.compile(rb"<%s\s([^<>]*)>" % name.encode()), {}, b""
    with file.open(encoding or "utf-8") as stream:
        while chunk := stream.read(1 << 20):
            data = rest + chunk.replace(b"\0", b"")  # tags are ASCII, also in UTF-16
            for attributes in dict.fromkeys(pattern.findall(data)):
                pairs = re.findall(rb"""(?<![\w:-])([\w:-]*(?:lang|language))\s*=\s*["']([^"']*)""", attributes)
                found[tuple(pairs)] = None
            rest = data[-(1 << 12) :]
    return [{key.decode(): value.decode("latin-1").strip() for key, value in pairs} for pairs in found]


def text_of(element: Element, file: File) -> str:
    """An element's text, less inline codes."""
    parts = [element.text or ""]
    for child in element:
        if child.tag is etree.Entity:
            raise HfmultiError(f"{file}, line {element.sourceline}: the entity {child.text} is not one of XML's own.")
        name = child.tag.rpartition("}")[2]
        if name == "cp":  # XLIFF 2's way to write a character that XML forbids
            parts.append(_character(child, file))
        elif name not in _CODES:
            parts.append(text_of(child, file))
        parts.append(child.tail or "")
    return "".join(parts)


def tabled(
    file: File, languages: Sequence[str], batches: Iterator[tuple[Sequence[list[str | None]], list[int]]]
) -> Iterator[pa.Table]:
    """Small batches of texts by language and their lines, joined into tables."""
    held: list[pa.Table] = []
    size = 0
    for texts, lines in batches:
        arrays: Mapping[str, pa.Array] = {
            language: pa.array(column, pa.string()) for language, column in zip(languages, texts, strict=True)
        }
        held.append(shaped(arrays, {}, np.array(lines, np.int64), lambda _: file))
        if (size := size + sum(array.get_total_buffer_size() for array in arrays.values())) >= text.BLOCK_BYTES:
            yield pa.concat_tables(held).combine_chunks()
            held, size = [], 0
    if held:
        yield pa.concat_tables(held).combine_chunks()


def _character(element: Element, file: File) -> str:
    try:
        return chr(int(element.get("hex", ""), 16)).encode().decode()
    except (ValueError, OverflowError):
        raise HfmultiError(f"{file}, line {element.sourceline}: <cp> names no character.") from None


def _parser(encoding: str | None, **events: Any) -> Any:
    return etree.XMLPullParser(
        **events,
        encoding="utf-8" if encoding else None,  # else the file's own declaration or BOM decides
        resolve_entities=False,
        load_dtd=False,
        no_network=True,
        remove_comments=True,
        remove_pis=True,
        collect_ids=False,
    )


@contextmanager
def _parsing(file: File, encoding: str | None) -> Iterator[Any]:
    with file.open(encoding or "utf-8") as stream:
        try:
            yield stream
        except etree.XMLSyntaxError as error:
            remedy = " Give the file's encoding with the option `encoding`." if "encod" in error.msg.lower() else ""
            raise HfmultiError(f"{file}, line {error.lineno}: not sound XML ({error.msg}).{remedy}") from None

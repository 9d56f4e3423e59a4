"""The manifest: the one file that says what a store holds. Replacing it is what commits a build."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Raw, Struct

from hfmulti.errors import HfmultiError, did_you_mean
from hfmulti.store.layout import digest_of
from hfmulti.vocab import VocabInfo

FORMAT = 1
SPLITS = ("train", "validation", "test")

_NAME = r"[^./\\:\x00][^/\\:\x00]*"  # of one file or folder: it cannot climb, or be hidden
Count = Annotated[int, Meta(ge=0, le=2**62)]
Digest = Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]
Key = Annotated[str, Meta(pattern=r"\A[0-9a-f]{0,64}\Z")]
SplitName = Annotated[str, Meta(pattern=rf"\A({'|'.join(SPLITS)})\Z")]
FileName = Annotated[str, Meta(pattern=rf"\A{_NAME}(/{_NAME})*\Z")]
ShardPath = Annotated[str, Meta(pattern=rf"\Adata(/{_NAME})+-[0-9a-f]{{16}}\.parquet\Z")]


class Shard(Struct, frozen=True):
    """One Parquet file. The dicts are by language, in the corpus's order."""

    path: ShardPath
    digest: Digest
    bytes: Count
    rows: Count
    tokens: dict[str, Count]
    longest: dict[str, Count]
    missing: dict[str, Count]  # null cells of an N-way corpus
    key: Key = ""  # of all that went into it: a build that comes to the same key keeps the file
    unknown: dict[str, Count] = {}  # how many of the tokens are `<unk>`, for languages that have any


class Split(Struct, frozen=True):
    """A split whose every row was dropped has no shards."""

    shards: list[Shard]
    dropped: dict[str, Count] = {}
    parts: list[str] = []  # the names of what was read, in order

    @property
    def rows(self) -> int:
        return sum(shard.rows for shard in self.shards)

    @property
    def tokens(self) -> int:
        return sum(sum(shard.tokens.values()) for shard in self.shards)


class Corpus(Struct, frozen=True):
    name: FileName  # the config name
    category: str
    languages: Annotated[tuple[str, ...], Meta(min_length=1)]
    splits: dict[SplitName, Split]
    one_way: bool = False
    key: Key = ""  # of its files and options: a build that comes to the same key does not read them

    def __post_init__(self) -> None:
        for shard in self.shards:
            if not self.languages == tuple(shard.tokens) == tuple(shard.longest) == tuple(shard.missing):
                raise ValueError(f"{shard.path} is not counted in the languages of {self.name}")

    @property
    def shards(self) -> list[Shard]:
        return [shard for split in self.splits.values() for shard in split.shards]


class Manifest(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    license: str | None = None
    citation: str | None = None
    cleaning: dict[str, Any] = {}  # the options that differ from the defaults
    skipped: dict[str, str] = {}  # the files that were not read, and why
    vocab: VocabInfo
    vocab_files: dict[FileName, Digest]
    training: dict[str, Any] = {}  # the options that the vocabulary was trained with, if it was
    corpora: list[Corpus]

    def __post_init__(self) -> None:
        if len({corpus.name for corpus in self.corpora}) < len(self.corpora):
            raise ValueError("two corpora have one name")
        for info in (self.vocab, *self.vocab.parts.values()):
            ids = (0, *info.special_ids.values(), *info.control_ids, *info.token_ids.values(), *info.tag_prefix)
            if not 0 <= min(ids) <= max(ids) < info.size < 2**31:
                raise ValueError(f"it names ids that a vocabulary of {info.size:,} does not have")

    @classmethod
    def decode(cls, data: bytes, where: object) -> "Manifest":
        try:
            if (version := msgspec.json.decode(data, type=_Versioned).format) > FORMAT:
                raise HfmultiError(
                    f"{where} has store format {version}, newer than the {FORMAT} that this hfmulti reads. "
                    "Upgrade hfmulti."
                )
            manifest, sealed = msgspec.json.decode(data, type=cls), msgspec.json.decode(data, type=_Sealed)
            if sealed.checksum not in (None, _checksum(sealed.vocab, sealed.corpora)):
                raise msgspec.DecodeError("its vocabulary and corpora do not match their checksum")
            return manifest
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise HfmultiError(f"{where} is damaged: {error}. Restore it, or build into an empty folder.") from None

    def encode(self) -> bytes:
        vocab, corpora = Raw(msgspec.json.encode(self.vocab)), Raw(msgspec.json.encode(self.corpora))
        fields = msgspec.structs.asdict(self) | {"vocab": vocab, "corpora": corpora}
        content = msgspec.json.encode(fields | {"checksum": _checksum(vocab, corpora)})
        return msgspec.json.format(content, indent=1) + b"\n"

    @property
    def shards(self) -> list[Shard]:
        return [shard for corpus in self.corpora for shard in corpus.shards]

    @property
    def files(self) -> dict[str, str]:
        """The SHA-256 of every listed file. With the manifest and the card, they are the whole store."""
        return self.vocab_files | {shard.path: shard.digest for shard in self.shards}

    def corpus(self, name: str) -> Corpus:
        """A corpus by its config name; `mined:en-de` is understood for `mined.en-de`."""
        for corpus in self.corpora:
            if corpus.name == name.removeprefix("main:").replace(":", "."):
                return corpus
        raise HfmultiError(f"The store has no corpus {name!r}. {did_you_mean(name, (c.name for c in self.corpora))}")


class _Versioned(Struct):
    format: Annotated[int, Meta(ge=1)]


class _Sealed(Struct):
    """Batches take special ids and lengths from these without opening another file, so nothing else would notice."""

    vocab: Raw
    corpora: Raw
    checksum: str | None = None


def _checksum(*sections: Raw) -> str:
    return digest_of(b"".join(msgspec.json.format(bytes(section), indent=-1) for section in sections))

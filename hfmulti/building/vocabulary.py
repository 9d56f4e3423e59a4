"""Which vocabulary a build uses: the one given, the one that the store has, or one trained as the text is read."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NoReturn

import msgspec

from hfmulti.building.request import TRAINING, Request
from hfmulti.building.scratch import key_of, once
from hfmulti.errors import HfmultiError
from hfmulti.store import Store
from hfmulti.store.layout import write
from hfmulti.vocab import Vocab, VocabInfo, VocabOptions
from hfmulti.vocab.languages import in_order, style_named
from hfmulti.vocab.options import DEFAULT_SUBWORDS


def encoding_key(vocab: Vocab) -> str:
    """Equal for vocabularies that give the same shards."""
    return f"{vocab.fingerprint}-{vocab.dtype}"


def training_options(options: VocabOptions) -> dict[str, Any]:
    values = {name: getattr(options, name) for name in TRAINING}
    return values | {"vocab_size": options.vocab_size or (None if options.model == "word" else DEFAULT_SUBWORDS)}


def training_record(request: Request, keys: dict[str, str]) -> dict[str, Any]:
    """What the manifest says of a trained vocabulary. Its `key` covers all that went into it."""
    if all(part.split != "train" for part in request.parts):
        raise HfmultiError(
            f"The source has only evaluation sets, such as {request.parts[0].name}, and a vocabulary is never trained "
            "on those. Add training text or give tokenizer=; if they are training text, say split='train'."
        )
    options = msgspec.structs.asdict(request.vocab)
    if isinstance(options["languages"], str | Path):
        options["languages"] = in_order((), options["languages"])
    return training_options(request.vocab) | {"key": key_of(options, request.steps, keys)}


def completed(vocab: Vocab, request: Request) -> Vocab:
    """With the text steps, and with a token for every language."""
    for language in request.languages:
        vocab.for_language(language)
    vocab = vocab if request.steps is None else vocab.with_steps(request.steps)
    monolingual = any(len(part.languages) == 1 for part in request.parts)
    return vocab.for_corpus(request.languages, request.vocab, monolingual=monolingual)


def loaded(request: Request) -> Vocab:
    options = request.vocab
    vocab = Vocab.load(options.tokenizer, min_frequency=options.min_frequency, vocab_size=options.vocab_size)
    return completed(vocab, request)


def kept(store: Store, request: Request) -> Vocab:
    """The store's vocabulary, with any new languages. Asking for one with other ids is an error."""
    old, options = store.vocab, request.vocab

    def refuse(cause: str) -> NoReturn:
        raise HfmultiError(
            f"This build would change the vocabulary of {store.folder}, and so the ids that a model may have been "
            f"trained on: {cause}. Leave that out, build into another folder, or pass overwrite=True."
        )

    if options.tokenizer is None:
        trained, asked = store.manifest.training, training_options(options)
        for name in sorted(request.vocab_given & asked.keys()):
            if not trained or trained.get(name) != asked[name]:
                was = f"with {name}={trained.get(name)!r}" if trained else "from a tokenizer"
                refuse(f"it was made {was}, and now {name}={asked[name]!r}")
    if old.info.parts and (new := sorted(set(request.languages) - old.info.parts.keys())):
        refuse(f"each language has its own, and there is none for {', '.join(new)}")
    for language in ("*", *old.languages) if request.steps is not None else ():
        if key_of((request.steps or {}).get(language, [])) != key_of(old.steps.get(language, [])):
            refuse(f"the text steps for {language!r} differ")
    if options.language_style and old.info.settings.style not in (None, style_named(options.language_style)):
        refuse(f"its language tokens are not in the style {options.language_style!r}")
    if options.languages and not isinstance(options.languages, dict):
        order = in_order((), options.languages)
        if order[: len(old.languages)] != list(old.languages):
            refuse(f"the list of languages must begin {', '.join(old.languages)}, and new ones follow")
    vocab = completed(old, request)
    if options.tokenizer is not None:
        other = loaded(request)
        other = other if request.steps is not None or other.steps else other.with_steps(old.steps)
        tokens = [each.info.settings.tokens.get("main", {}) for each in (vocab, other)]
        renamed = any(tokens[1].get(code, token) != token for code, token in tokens[0].items())
        if (other.fingerprint, other.family) != (vocab.fingerprint, vocab.family) or renamed:
            refuse("the tokenizer is not the one that it was built with")
    return vocab


@dataclass(frozen=True)
class SharedVocab:
    """A vocabulary that is saved in the work folder: other processes are sent its place, and a rerun finds it."""

    vocab: Vocab
    folder: Path

    @classmethod
    def save(cls, vocab: Vocab, folder: Path) -> "SharedVocab":
        def files() -> VocabInfo:
            for name, content in vocab.files().items():
                write(folder / name, content, durable=True)
            return vocab.info

        once(folder.with_suffix(".json"), VocabInfo, files)
        return cls(vocab, folder)

    @classmethod
    def find(cls, folder: Path) -> "SharedVocab | None":
        receipt = folder.with_suffix(".json")
        return _reopened(folder, receipt.read_bytes()) if receipt.exists() else None

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedVocab.find, (self.folder,)


@lru_cache(1)
def _reopened(folder: Path, info: bytes) -> SharedVocab:
    return SharedVocab(Vocab.stored(msgspec.json.decode(info, type=VocabInfo), folder.joinpath), folder)

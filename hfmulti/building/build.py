"""A build from start to finish: see what changed, read it, settle the vocabulary, encode, commit."""

import logging
import os
from contextlib import suppress
from typing import Any

from hfmulti.building import vocabulary
from hfmulti.building.corpora import Builder
from hfmulti.building.grouping import Group, group
from hfmulti.building.request import Request, request_for
from hfmulti.building.scratch import key_of
from hfmulti.building.staging import Job
from hfmulti.building.vocabulary import Sampler, SharedVocab, Training, encoding_key
from hfmulti.building.workers import Workers, start_workers
from hfmulti.clean.overlap import base_language
from hfmulti.display import visible
from hfmulti.store import FORMAT, Store, summary
from hfmulti.store.shards import is_in_place
from hfmulti.store.writer import Writer, writing
from hfmulti.vocab import Vocab


def build_store(
    source: Any,
    store: str | os.PathLike[str],
    *,
    overwrite: bool = False,
    progress: bool = True,
    workers: int | None = None,
    executor: Any = None,
    scheduler: Any = None,
    **options: Any,
) -> Store:
    """Make `store` hold the corpora of `source`, doing only what is not done yet. docs/building.md has the options."""
    with writing(store) as writer:
        request = request_for(source, writer.folder, options)
        job = Job(writer.folder, request.clean)
        with start_workers(executor, scheduler, workers, progress) as pool:
            try:
                built = _build(request, writer, job, pool, overwrite)
            except BaseException:
                with suppress(OSError):
                    job.stop_sign.touch()
                pool.stop()
                raise
    if progress:
        print(summary(built.manifest))
    elif request.skipped:
        skipped = "; ".join(f"{path} ({reason})" for path, reason in request.skipped.items())
        logging.getLogger("hfmulti").warning("Skipped: %s", visible(skipped))
    return built


def _build(request: Request, writer: Writer, job: Job, workers: Workers, overwrite: bool) -> Store:
    earlier = Store.open(writer.folder) if writer.earlier else None
    stored = {corpus.name: corpus for corpus in earlier.manifest.corpora} if earlier else {}
    groups = group(request.parts, [] if overwrite else list(stored.values()))
    vocab, training = None, {}
    if earlier and not overwrite:
        cut = {"validation"} if request.clean.validation else set()
        writer.check_nothing_is_removed((each.name, split) for each in groups for split in each.splits | cut)
        vocab, training = vocabulary.kept(earlier, request), earlier.manifest.training
    elif request.vocab.tokenizer is not None:
        vocab = vocabulary.loaded(request)
    keys = _keys(request, groups, workers)
    if vocab is None:
        training = vocabulary.training_record(request, keys)
        if earlier and earlier.manifest.training == training:
            vocab = earlier.vocab
    if vocab is not None:
        writer.check_names_are_free(vocab.files())
    same_ids = earlier and vocab is not None and encoding_key(vocab) == encoding_key(earlier.vocab)
    corpora = {
        name: corpus
        for name, corpus in stored.items()
        if same_ids and corpus.key == keys.get(name) and all(is_in_place(job.store, each) for each in corpus.shards)
    }
    del earlier  # or its lease would keep the ids that this build replaces
    writer.begin(key_of(keys, training if vocab is None else vocab.info))
    job.stop_sign.unlink(missing_ok=True)
    if stale := keys.keys() - corpora.keys():
        builder = Builder(job, workers, groups, keys, stale)
        shared = _read(builder, request, vocab)
        vocab = shared.vocab
        writer.check_names_are_free(vocab.files())
        corpora |= builder.write(shared, list(stored.values()))
    assert vocab is not None
    built = [corpora[each.name] for each in groups]
    about = {name: getattr(request, name) for name in ("license", "citation", "cleaning", "skipped")}
    return writer.commit(built, vocab, training=training, **about)


def _read(builder: Builder, request: Request, vocab: Vocab | None) -> SharedVocab:
    """Stage the text, and train the vocabulary if there is none yet."""
    folder = builder.job.work / "vocab"
    shared = SharedVocab.find(folder) if vocab is None else SharedVocab.save(vocab, folder)
    if shared:
        builder.read(None)
        return shared
    builder.read(training := Training(Sampler(request.vocab, request.steps)))
    with builder.workers.meanwhile("Training the vocabulary"):
        return SharedVocab.save(vocabulary.completed(training.finish(), request), folder)


def _keys(request: Request, groups: list[Group], workers: Workers) -> dict[str, str]:
    """For each corpus, a digest of all that decides its rows: its parts, the cleaning, and others' evaluation sets."""
    parts = [part for each in groups for part in each.parts]
    digests = iter(workers.all("Checking", [part.fingerprint for part in parts], [part.size for part in parts]))
    own = {each.name: [(part.split, part.name, next(digests)) for part in each.parts] for each in groups}
    evaluation: dict[str, list[str]] = {}
    for each in groups:
        for language in each.languages if request.clean.overlap else ():
            found = (digest for split, _, digest in own[each.name] if split != "train")
            evaluation.setdefault(base_language(language), []).extend(found)
    guards = {language: key_of(sorted(set(found))) for language, found in evaluation.items() if found}
    # Rows held out of any corpus may be sentences of any other.
    common = key_of(FORMAT, request.cleaning, own if request.clean.validation else None)
    return {
        each.name: key_of(
            [common, each.name, each.languages, each.one_way, own[each.name]],
            [guards.get(base_language(language)) for language in each.languages if "train" in each.splits],
        )
        for each in groups
    }

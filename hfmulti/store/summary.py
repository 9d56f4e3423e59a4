"""What a store holds, as a table."""

from hfmulti.display import Table
from hfmulti.store.manifest import SPLITS, Corpus, Manifest


def summary(manifest: Manifest) -> Table:
    rows = [
        [
            corpus.name + (" (one-way)" if corpus.one_way else ""),
            *(corpus.splits[split].rows if split in corpus.splits else None for split in SPLITS),
            sum(split.tokens for split in corpus.splits.values()),
            ", ".join(f"{count:,} {reason}" for reason, count in dropped(corpus).items()),
        ]
        for corpus in manifest.corpora
    ]
    languages = {language for corpus in manifest.corpora for language in corpus.languages}
    total = sum(shard.rows for shard in manifest.shards)
    corpora = "1 corpus" if len(rows) == 1 else f"{len(rows):,} corpora"
    title = f"{corpora} in {len(languages)} language{'s' * (len(languages) != 1)}, {total:,} rows"
    notes = [f"Skipped {path}: {reason}" for path, reason in manifest.skipped.items()]
    return Table(title, ["corpus", *SPLITS, "tokens", "dropped"], rows, notes)


def dropped(corpus: Corpus) -> dict[str, int]:
    """Evaluation splits are never filtered, so this is all that the corpus lost."""
    return corpus.splits["train"].dropped if "train" in corpus.splits else {}

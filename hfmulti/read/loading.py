"""`load_dataset` for raw files and builder scripts."""

import re
from pathlib import Path
from typing import Any

from hfmulti.errors import HfmultiError, did_you_mean
from hfmulti.read.builder import CorpusBuilder, SourceBuilder
from hfmulti.read.recipe import ReadOptions
from hfmulti.read.scripts import load_script, prepared, shipped, stock_builder


def load_dataset(
    path: Any,
    name: str | None = None,
    *,
    split: Any = None,
    streaming: bool = False,
    cache_dir: str | Path | None = None,
    num_proc: int | None = None,
    **options: Any,
) -> Any:
    """Rows as an ordinary `datasets` object, uncleaned and without a store.

    `path` is anything that `build` reads, the path of a builder script, or the name of a shipped one. `name` is a
    corpus, such as `en-de`, `mined:en-de` or `mono:de`. `options` are reading options, or the script's own.
    """
    if not _is_script(path, options):
        builder = SourceBuilder(name, cache_dir=cache_dir, streaming=streaming, source=path, **options)
    elif issubclass((script := load_script(str(path))).builder, CorpusBuilder):
        builder = script.builder(name, cache_dir=cache_dir, streaming=streaming, **options)
    else:
        builder = stock_builder(script, name, {"cache_dir": cache_dir, **options})
    if isinstance(builder, CorpusBuilder) and isinstance(split, str):
        known = builder.selection.shards()
        for word in set(re.findall(r"[A-Za-z]\w*", split)) - {*known, "all"}:
            raise HfmultiError(f"{builder.selection.name} has no split {word!r}. {did_you_mean(word, known)}")
    return builder.as_streaming_dataset(split) if streaming else prepared(builder, split, num_proc)


def _is_script(path: Any, options: dict[str, Any]) -> bool:
    if isinstance(path, str) and path in shipped():
        # A folder of the same name comes first, unless the options can only be the script's.
        return not Path(path).exists() or not options.keys() <= set(ReadOptions.__struct_fields__)
    return isinstance(path, str | Path) and str(path).endswith(".py")

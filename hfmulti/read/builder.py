"""The `datasets` builders. Nothing here opens a file, as `datasets` patches the globals of a builder's module."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any

import datasets
import pyarrow as pa
from datasets.builder import Key

from hfmulti.read.inventory import find
from hfmulti.read.lines import ahead
from hfmulti.read.parts import Part
from hfmulti.read.recipe import ReadOptions
from hfmulti.read.selection import Selection, languages_in, select


class CorpusBuilder(datasets.ArrowBasedBuilder):  # type: ignore[misc]
    """The base of builder scripts. A script says where its corpus lies; reading it is done here.

    `config_name` names a corpus (`en-de`, `mined:en-de`, `mono:de`), and `options` go to `corpora`.
    """

    DEFAULT_WRITER_BATCH_SIZE = 100_000  # tables come bounded; the default would cut them to 1,000 rows

    def __init__(
        self, config_name: str | None = None, *, cache_dir: Any = None, streaming: bool = False, **options: Any
    ) -> None:
        self.selection: Selection = select(self.parts(config_name, options), config_name)
        # Stock cache keys cover paths, so an edited file would give its old rows. A stream has no cache.
        key = "stream" if streaming else self.selection.fingerprint()
        super().__init__(
            cache_dir=cache_dir,
            dataset_name="hfmulti",
            config_name=self.selection.name,
            config_id=f"{self.selection.name[:60]}-{key}",
        )

    @classmethod
    @abstractmethod
    def corpora(cls, name: str | None, *args: Any, **options: Any) -> Iterable[dict[str, Any]]:
        """Yield items like those of a recipe's `corpora`. `name` is the languages asked for, such as `en-de`."""

    @classmethod
    def parts(cls, config_name: str | None, options: dict[str, Any]) -> list[Part]:
        from hfmulti.read.scripts import run_script

        return run_script(cls, languages_in(config_name), options, ReadOptions()).parts

    def _info(self) -> datasets.DatasetInfo:
        return datasets.DatasetInfo(features=self.selection.features)

    def _split_generators(self, dl_manager: object) -> list[datasets.SplitGenerator]:
        return [
            datasets.SplitGenerator(datasets.Split(split), {"shards": shards})
            for split, shards in self.selection.shards().items()
        ]

    def _generate_tables(self, shards: list[tuple[Part, ...]]) -> Iterator[tuple[Key, pa.Table]]:
        for shard, parts in enumerate(shards):
            for index, table in enumerate(ahead(self.selection.tables(parts))):
                yield Key(shard, index), table


class SourceBuilder(CorpusBuilder):
    """The builder of whatever `find` accepts: `SourceBuilder("en-de", source="raw/")`."""

    @classmethod
    def corpora(cls, name: str | None, source: Any, **options: Any) -> Iterable[dict[str, Any]]:
        yield {"files": source, **options}

    @classmethod
    def parts(cls, config_name: str | None, options: dict[str, Any]) -> list[Part]:
        return find(**options).parts

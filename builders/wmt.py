"""WMT's test sets, in XML (since 2021) or SGML: downloaded by year, or from a folder.

hfmulti.load_dataset("wmt", "en-de", year=2019, split="test")
hfmulti.load_dataset("wmt", "en-de", data_dir="wmt/test", split="test")
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hfmulti.errors import HfmultiError
from hfmulti.read import CorpusBuilder, parse_pair, unpack

GITHUB = "https://github.com/wmt-conference"
URLS = {
    **{year: f"https://statmt.org/wmt{year % 100}/test.tgz" for year in (2011, 2012, 2013, 2015)},
    2014: "https://statmt.org/wmt14/test-filtered.tgz",
    **{year: f"https://data.statmt.org/wmt{year % 100}/translation-task/test.tgz" for year in range(2016, 2022)},
    2022: f"{GITHUB}/wmt22-news-systems/archive/refs/tags/v1.1.tar.gz",
    2023: f"{GITHUB}/wmt23-news-systems/archive/refs/tags/v.0.1.tar.gz",
    2024: f"{GITHUB}/wmt24-news-systems/releases/download/v1.1/data_onlyxml.tar.gz",
}


class Wmt(CorpusBuilder):
    @classmethod
    def corpora(
        cls, name: str | None, year: int | None = None, data_dir: str | None = None, url: str | None = None
    ) -> Iterator[dict[str, Any]]:
        source, target = parse_pair(name, "WMT")
        url = url or URLS.get(int(year or 0))
        if not (data_dir or url):
            raise HfmultiError(
                f"WMT needs a `year` from {min(URLS)} to {max(URLS)}, an archive's `url` or a `data_dir`."
            )
        folder = Path(data_dir).expanduser() if data_dir else unpack(str(url))
        found = False
        for path in sorted(folder.rglob(f"*-src.{source}.sgm")):
            stem = path.name.removesuffix(f"-src.{source}.sgm")
            # Until 2013 a set was N-way, and each language had only a source file.
            others = (path.with_name(f"{stem}-{side}.{target}.sgm") for side in ("ref", "src"))
            if reference := next(filter(Path.exists, others), None):
                found = True
                yield {"files": {source: path, target: reference}, "languages": [source, target]}
        # A release may hold each set twice: as published, and as .all.xml with the systems' output.
        patterns = (f"*.{name}.all.xml", f"*.{name}.xml", *(() if found else ("*.xml",)))
        if paths := next(filter(None, (sorted(folder.rglob(pattern)) for pattern in patterns)), None):
            yield {"files": paths, "languages": [source, target]}
        elif not found:
            raise HfmultiError(f"{url or folder} has no test set from {source} to {target}.")

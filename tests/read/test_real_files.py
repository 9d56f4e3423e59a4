"""Every published file of the shared corpora, against a reading by the standard library."""

import csv
import gzip
import json
import re
import zipfile
from xml.etree import ElementTree

import pytest

from hfmulti.read import find, load_dataset


@pytest.fixture
def formats(shared):
    return shared / "corpora/formats"


def lines(path):
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return data.decode().replace("\r\n", "\n").removesuffix("\n").split("\n")


def side_by_side(*paths):
    return list(zip(*map(lines, paths), strict=True))


def test_the_mix_is_found_whole_and_stays_aligned_past_u0085(shared, texts):
    mix = shared / "corpora/mix"
    inventory = find(mix)
    assert not inventory.skipped
    training = [part for part in inventory.parts if (part.category, part.split) == ("main", "train")]
    assert (len(training), sum(len(table) for part in training for table in part.tables())) == (36, 413_581)
    assert texts(f"{mix}/train.en-pl.*") == side_by_side(mix / "train.en-pl.en.gz", mix / "train.en-pl.pl.gz")


@pytest.mark.parametrize(("code", "count", "documents"), [("en", 5352, 120), ("uk", 7955, 260), ("ja", 1997, 123)])
def test_monolingual_files_have_their_documents(shared, rows, code, count, documents):
    found = rows(shared / f"corpora/mix/mono/train.{code}.gz")
    assert (len(found), found[-1]["document"] + 1) == (count, documents)


def test_moses(formats, texts):
    folder = formats / "moses"
    assert texts(folder) == side_by_side(folder / "tatoeba.tha-eng.tha", folder / "tatoeba.tha-eng.eng")
    assert texts(f"{folder}/*.txt", pair="en-de") == side_by_side(folder / "src-train.txt", folder / "tgt-train.txt")


def test_alignments(formats, rows):
    folder = formats / "align"
    links = lines(folder / "mlqe-en-de.dev.src-mt.alignments") + lines(folder / "val.src-tgt.talp")
    expected = [list(map(int, re.findall(r"\d+", line))) for line in links]
    assert [row["alignment"] for row in rows(folder, pair="en-de")] == expected


@pytest.mark.parametrize("name", ["dev.ende.df.short.tsv", "dev.neen.df.short.tsv"])
def test_tsv_with_a_header(formats, texts, name):
    path = formats / "tsv" / name
    assert texts(path) == [tuple(line.split("\t")[1:3]) for line in lines(path)[1:]]


def test_tsv_without_a_header(formats, rows):
    path = formats / "tsv/paracrawl-v3.sorted.en-bg"
    found = rows(path, columns={"en": 3, "bg": 4, "score": 7, "label": 8})
    expected = [(*cells[2:4], float(cells[6]), cells[7]) for cells in (line.split("\t") for line in lines(path))]
    assert [(*row["translation"].values(), row["score"], row["label"]) for row in found] == expected


@pytest.mark.parametrize("name", ["f_en-fr_XX.csv", "g_en_fr-FR.csv"])
def test_csv(formats, texts, name):
    with (formats / "csv" / name).open(newline="", encoding="utf-8") as file:
        assert texts(file.name) == [(row["sourceString"], row["targetString"]) for row in csv.DictReader(file)]


def test_json_lines(formats, rows):
    path = formats / "jsonl/wmt16-sample.json"
    assert [row["translation"] for row in rows(path)] == [json.loads(line)["translation"] for line in lines(path)]


@pytest.mark.parametrize(
    "name",
    ["all.en-fr.tmx", "all.en-ar.tmx.zip", *(f"ImportTest{n}.tmx" for n in ("1A", "2A", "1G", "1C", "1L", "2C"))],
)
def test_tmx(formats, rows, name):
    path = formats / "tmx" / name
    data = zipfile.Path(path, path.stem).read_bytes() if path.suffix == ".zip" else path.read_bytes()
    root = ElementTree.fromstring(data)
    for code in [element for element in root.iter() if element.tag in ("bpt", "ept", "ph", "it")]:
        code.text, code[:] = "", []
    language = "{http://www.w3.org/XML/1998/namespace}lang"
    expected = [
        {variant.get(language).lower(): "".join(variant.find("seg").itertext()) for variant in unit.iter("tuv")}
        for unit in root.iter("tu")
    ]
    assert [{code.lower(): text for code, text in row["translation"].items()} for row in rows(path)] == expected
    assert find(path).parts[0].split == "train"


@pytest.mark.parametrize("code", ["de", "ja"])
def test_xliff(formats, texts, code):
    path = formats / f"xliff/mozillavpn.{code}.xliff"
    units = ElementTree.parse(path).findall(".//{*}trans-unit")
    assert texts(path) == [(unit.findtext("{*}source"), unit.findtext("{*}target")) for unit in units]


def test_wmt(formats):
    folder = formats / "wmt"
    documents = ElementTree.parse(folder / "sample-src-ref.xml").findall("doc[ref]")
    sides = [[seg.text for doc in documents for seg in doc.findall(f"{side}//seg")] for side in ("src", "ref")]
    found = load_dataset("wmt", "en-ha", data_dir=folder, split="test")["translation"]
    assert [(row["en"], row["ha"]) for row in found] == list(zip(*sides, strict=True))
    french = re.findall(r"<seg.*?> *(.*?) *</seg>", (folder / "test-src.fr.sgm").read_text(encoding="utf-8"))
    assert [row["fr"] for row in load_dataset("wmt", "fr-en", data_dir=folder, split="test")["translation"]] == french


def test_n_way(formats, texts):
    folder = formats / "nway"
    assert texts(folder) == side_by_side(folder / "newstest2019-src.eng.txt", *sorted(folder.glob("*-ref.*")))
    for script in ("ntrex", "flores"):
        assert len(load_dataset(script, "zho-CN-deu", data_dir=folder, split="test")) == 1997

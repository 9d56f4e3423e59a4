import json
import os
import pty
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa

import hfmulti
from hfmulti.store import Corpus, Split
from hfmulti.store.shards import write_shard
from hfmulti.store.writer import writing

EXPORT = [sys.executable, "-m", "hfmulti", "export"]


def lines(path):
    return Path(path).read_text("utf-8").split("\n")[:-1]


def pairs(pair, src, tgt, split="train"):
    return list(zip(*(lines(f"raw/{split}.{pair}.{code}") for code in (src, tgt)), strict=True))


def rows(result):
    return [tuple(line.split("\t")) for line in result.stdout.split("\n")[:-1]]


def store_of(*texts):
    Path("train.jsonl").write_text("".join(json.dumps({"en": text, "de": "Text"}) + "\n" for text in texts))
    hfmulti.build("train.jsonl", "odd", model="word", progress=False)


def test_an_epoch_is_every_row_once_with_its_tag(run):
    result = run("export store en-de fr-en --tag '>>{tgt}<<'")
    tagged = [(f">>de<< {x}", y) for x, y in pairs("en-de", "en", "de")]
    tagged += [(f">>en<< {x}", y) for x, y in pairs("en-fr", "fr", "en")]
    assert Counter(rows(result)) == Counter(tagged) and rows(result) != tagged and not result.stderr


def test_weights_and_epochs_hold_and_missing_tags_are_pointed_out(run):
    line = "export store --weights en-de=1,en-es=3 --epoch-size 100 --epochs 2"
    written = rows(run(f"{line} --tag {{tgt}}"))
    assert Counter(x[:2] for x, _ in written) == {"de": 50, "es": 150} and written[:100] != written[100:]
    assert run(line).stderr.startswith("Warning: Nothing tells")
    assert run(f"{line} --tag '>>tgt<<'").stderr.startswith("Warning: Nothing tells")


def test_moses_files_stay_aligned_and_replace_nothing_unasked(run):
    run("export store de-en --split test --format moses -o out/test")
    assert list(zip(lines("out/test.de"), lines("out/test.en"), strict=True)) == pairs("en-de", "de", "en", "test")
    assert "pass --overwrite" in run("export store en-de --format moses -o out/test", status=1).stderr
    assert "is a folder" in run("export store en-de --format moses -o .", status=1).stderr
    run("export store '*-en' --format moses -o out/all")
    assert len(lines("out/all.src")) == len(lines("out/all.tgt")) == 2250


def test_pieces_noised_rows_and_monolingual_text(run):
    vocab, (x, y) = hfmulti.load("store").vocab, pairs("en-de", "en", "de", "test")[0]
    expected = tuple(" ".join(vocab.ids_to_tokens(ids)) for ids in vocab.encode([x, y]).to_pylist())
    assert rows(run("export store en-de --split test --pieces"))[0] == expected
    noised, whole = map(" ".join, zip(*rows(run("export store mono_dae:de")), strict=True))
    assert "<mask>" in noised and "<mask>" not in whole and lines("raw/mono/train.de")[0] in whole
    assert Counter(run("export store mono:de-en").stdout.splitlines()) == Counter(
        filter(None, lines("raw/mono/train.de"))
    )


def test_breaks_inside_a_row_never_add_a_line_or_a_column(run):
    store_of("a\nb\r\nc", "d\te", "f\x85g")
    result = run("export odd")
    assert sorted(rows(result)) == [("a b  c", "Text"), ("d e", "Text"), ("f\x85g", "Text")]
    assert result.stderr.count("written as spaces") == 1
    run("export odd --format moses -o out")
    assert sorted(lines("out.en")) == ["a b  c", "d\te", "f\x85g"]


def test_a_named_pipe_is_written_to_and_not_replaced(run):
    os.mkfifo("pipe")
    with ThreadPoolExecutor() as pool:
        read = pool.submit(lines, "pipe")
        run("export store en-es -o pipe")
        assert len(read.result()) == 450 and Path("pipe").is_fifo()


def test_an_endless_export_ends_quietly_when_its_reader_does(run):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*EXPORT, "store", "en-de", "--epochs", "0"], **pipes) as process:
        assert all(process.stdout.readline() for _ in range(5000))
        process.stdout.close()
        assert process.stderr.read() == b""


def test_a_terminal_is_shown_control_characters_and_a_pipe_gets_them(run):
    store_of("\x1b[2Jgone")
    assert run("export odd").stdout == "\x1b[2Jgone\tText\n"
    screen, terminal = pty.openpty()
    subprocess.run([*EXPORT, "odd"], stdout=terminal, check=True)
    assert os.read(screen, 100).splitlines()[0] == b"\\x1b[2Jgone\tText"
    os.close(screen), os.close(terminal)


def test_a_corpus_of_ids_alone_is_decoded_for_export_and_inspection(run, word_vocab):
    kind = pa.struct([(code, pa.list_(pa.uint16())) for code in ("de", "en")])
    table = pa.table({"ids": pa.array([{"en": [5, 6], "de": [7]}], kind)})
    with writing("ids") as writer:
        shard = write_shard(writer.folder, "en-de", "train", 0, ("en", "de"), [table])
        writer.commit([Corpus("en-de", "main", ("en", "de"), {"train": Split([shard])})], word_vocab)
    assert rows(run("export ids")) == [("w1 w2", "w3")]
    report = json.loads(run("inspect ids --json --html page.html").stdout)
    assert report["corpora"][0]["samples"] == [{"index": 0, "text": {"en": "w1 w2", "de": "w3"}}]
    assert report["languages"][0]["tokens_per_character"] is None


def test_each_side_is_spelt_in_its_own_language_s_vocabulary(run):
    run("build raw apart --per-language --model word -q")
    assert rows(run("export apart de-en --split test --pieces")) == pairs("en-de", "de", "en", "test")
    x, y = pairs("en-de", "de", "en")[0]
    shown = run("batches apart de-en --max-rows 1100 --rows 1100 -n 99").stdout
    assert f"__de__ {x} </s>" in shown and f"__en__ {y} </s>" in shown

"""scripts/train.py and the demo, run in this process to spare them their imports."""

import json
import re
import runpy

import pytest
from click.testing import CliRunner

from tests.training import tiny


def script(name, *given, fails=False):
    main = runpy.run_path(str(tiny.CORPUS.parents[1] / "scripts" / name))["main"]
    result = CliRunner().invoke(main, list(map(str, given)), catch_exceptions=False)
    assert bool(result.exit_code) == fails, result.output
    return result.output


QUICK = ["--max-tokens", 300, "--use_cpu", "--generation_max_length", 20]


def test_a_new_model_is_trained_resumed_and_scored_in_each_direction(corpora, tmp_path):
    given = [corpora.store.folder, tmp_path, "--sources", "en-es,mined:*", "--width", 16, "--layers", 1, *QUICK]
    script("train.py", *given, "--max_steps", 2)
    output = script("train.py", *given, "--max_steps", 3, "--resume")
    assert re.findall(r"^(\S+)", output.partition("Scores on")[2], re.MULTILINE)[2:] == ["en-de", "en-es", "average"]
    history = json.loads((tmp_path / "checkpoint-3/batches.json").read_text())
    assert history["position"] > json.loads((tmp_path / "checkpoint-2/batches.json").read_text())["position"]
    assert "test_en-de_chrf" in json.loads((tmp_path / "test_results.json").read_text())


@pytest.mark.parametrize("lora", [[], ["--lora", 2]])
def test_a_checkpoint_is_scored_before_and_after_fine_tuning(corpora, trained, lora, tmp_path):
    given = [corpora.store.folder, tmp_path, "--model", trained[1], "--sources", "en-fr,en-es", *lora, *QUICK]
    output = script("train.py", *given, "--max_steps", 3, "--learning_rate", 1e-3)
    french, spanish = (output.rpartition(f"\n{source}")[2].splitlines()[0].split() for source in ("en-fr", "en-es"))
    assert "chrF before" in output and float(spanish[1]) < float(spanish[0])
    assert french[-1] == "100%" and int(spanish[-1].rstrip("%")) < 50  # it has not learnt Spanish yet
    assert (tmp_path / "adapter_config.json").exists() == bool(lora)


def test_the_demo_shows_the_mix_the_scores_and_translations():
    output = script("demo.py", "--seconds", 0.5)
    assert all(part in output for part in ("sampled share", "chrF", "Am Nachmittag"))


def test_the_demo_reads_only_the_beginning_of_a_large_corpus(tmp_path):
    for language, word in (("en", "number"), ("pt-BR", "número")):
        lines = "".join(f"{word} {number}\n" for number in range(1_500_000))
        (tmp_path / f"train.en-pt-BR.{language}").write_bytes(lines.encode() + b"\xff is never reached\n")
    output = script("demo.py", tmp_path, "--seconds", 0.5)
    assert "19,970" in output and "pt-BR-en" in output


def test_the_demo_says_what_a_folder_lacks():
    assert "has no training bitext" in script("demo.py", tiny.CORPUS / "mono", fails=True)

import json
import subprocess

import pytest

from tests.conftest import SHARED
from tests.fairseq.plain import Corpus


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """Three shards, mined data and monolingual data, in which every row says where it is from."""
    made = Corpus(tmp_path_factory.mktemp("bins"))
    made.add("a", "train", "en-de", 40, aligned=True)
    made.add("a", "train1", "en-de", 7)
    made.add("a", "train", "fr-en", 13, aligned=True)
    made.add("a", "valid", "en-de", 6, aligned=True)
    made.add("a", "valid", "fr-en", 5)
    made.add("a", "test", "de-en", 4)
    made.add("b", "train", "en-de", 21)
    made.add("b", "valid", "en-de", 3)
    made.add("c", "train", "de-en", 9)
    made.add("c", "train", "de-fr", 11)
    made.add("mined", "train", "en-es", 17)
    made.add_documents("mono", "train.de-None.de", [3, 1, 4, 2])
    return made


@pytest.fixture
def inside(corpus, monkeypatch):
    monkeypatch.chdir(corpus.root)
    return corpus


@pytest.fixture(scope="session")
def real_fairseq():
    """Runs a script in fairseq's own environment, and gives the JSON on its last line."""
    python = SHARED.parent / "peers/fairseq/bin/python"
    if not python.exists():
        pytest.skip("needs fairseq 0.12.2 in ../peers/fairseq")

    def run(script, *arguments):
        done = subprocess.run([python, "-c", script, *arguments], capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr[-2000:]
        return json.loads(done.stdout.splitlines()[-1])

    return run

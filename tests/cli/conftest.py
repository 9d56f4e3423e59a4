import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

import hfmulti
from hfmulti.cli import main

CORPUS = Path(__file__).parents[2] / "examples/corpus"


@pytest.fixture(scope="session")
def example_store(tmp_path_factory):
    return hfmulti.build(CORPUS, tmp_path_factory.mktemp("cli") / "store", vocab_size=500, progress=False).store.folder


@pytest.fixture
def run(example_store, tmp_path, monkeypatch):
    """Run a command line in a folder that holds `raw` and `store`. An exception that escapes fails the test."""
    shutil.copytree(CORPUS, tmp_path / "raw")
    shutil.copytree(example_store, tmp_path / "store")
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        result = CliRunner().invoke(main, line, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run

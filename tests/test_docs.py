"""Runs every example in the README and the manual: a page's blocks in order, in one process of their own."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import hfmulti
from tests.hub import stand_in

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(
    r"^(?P<excuse> *<!-- not run: .+ -->\n)?(?P<indent> *)(?P<fence>```+)(?P<kind>.*)\n"
    r"(?P<code>(?s:.*?))^ *(?P=fence)$",
    re.MULTILINE,
)
RUN, SHOWN = {"python", "sh"}, {"text", "yaml", "json"}

RUNNER = """
import json, subprocess, sys, types
page, blocks = sys.argv[1], json.load(sys.stdin)
sys.modules["__main__"] = session = types.ModuleType("__main__")
if any("load_dataset" in code for _, _, code in blocks):
    import datasets
    datasets.config.USE_PARQUET_EXPORT = False  # or it asks a subdomain of the stand-in
for kind, line, code in blocks:
    if kind == "python":
        exec(compile("\\n" * line + code, page, "exec"), vars(session))
    elif subprocess.run(["bash", "-eux", "-c", code]).returncode:
        sys.exit(f"{page}:{line}: the shell block failed")
"""


def examples(text):
    """The kind, line and code of each block to run, and the number that are excused."""
    found = list(BLOCK.finditer(text))
    assert {block["kind"] for block in found} <= RUN | SHOWN, "a block of another kind would go untested"
    runnable = [block for block in found if block["kind"] in RUN]
    blocks = [
        (block["kind"], text.count("\n", 0, block.start("code")), re.sub(f"(?m)^{block['indent']}", "", block["code"]))
        for block in runnable
        if not block["excuse"]
    ]
    return blocks, len(runnable) - len(blocks)


def run(page, folder):
    with stand_in.serving() as hub:
        path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        return subprocess.run(
            [sys.executable, "-c", RUNNER, page],
            input=json.dumps(examples(page.read_text("utf-8"))[0]),
            cwd=folder,
            env=os.environ | hub.environment(folder / ".cache") | path,
            capture_output=True,
            text=True,
            timeout=600,
        )


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    """What a page may count on: `raw`, `store`, and the checkout's examples, builders and Python scripts."""
    folder = tmp_path_factory.mktemp("docs")
    shutil.copytree(ROOT / "examples/corpus", folder / "raw")
    for name in ("examples", "builders"):
        shutil.copytree(ROOT / name, folder / name)
    (folder / "scripts").mkdir()
    for script in ROOT.glob("scripts/*.py"):
        shutil.copy(script, folder / "scripts")
    hfmulti.build(folder / "raw", folder / "store", progress=False)
    return folder


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_s_examples_run(page, start, tmp_path):
    done = run(page, shutil.copytree(start, tmp_path / "page"))
    assert done.returncode == 0, done.stderr[-4000:]


def test_few_examples_are_excused():
    counts = [examples(page.read_text("utf-8")) for page in PAGES]
    assert sum(excused for _, excused in counts) * 3 <= sum(len(blocks) for blocks, _ in counts)


@pytest.mark.parametrize("failing", ["```python\nassert number == 2\n```", "- Item\n  ```sh\n  false\n  true\n  ```"])
def test_a_failing_example_fails_its_page_and_names_its_line(failing, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"```python\nnumber = 1\n```\n<!-- not run: needs a GPU -->\n```sh\nexit 1\n```\n{failing}\n")
    done = run(page, tmp_path)
    assert done.returncode and re.search(r'page.md(", line |:)9\b', done.stderr)

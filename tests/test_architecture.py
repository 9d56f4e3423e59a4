import ast
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def imported(path):
    """The parts of the package that a file imports when it runs, also inside its functions."""
    tree = ast.parse(path.read_text("utf-8"))
    tree.body = [node for node in tree.body if not ast.unparse(node).startswith("if TYPE_CHECKING")]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from re.findall(r"\bhfmulti\.(\w+)", " ".join(prefix + alias.name for alias in node.names))


def test_imports_run_one_way_in_the_documented_order():
    table = (ROOT / "docs/architecture.md").read_text("utf-8").split("## The package")[1].split("##")[0]
    order = re.findall(r"`(\w+)`", " ".join(line.split("|")[1] for line in table.splitlines() if line.startswith("|")))
    files = [path for path in (ROOT / "hfmulti").rglob("*.py") if not path.match("hfmulti/__*__.py")]
    parts = {path: path.relative_to(ROOT / "hfmulti").parts[0].removesuffix(".py") for path in files}
    assert set(parts.values()) == set(order)
    backwards = [
        f"{path.relative_to(ROOT)} imports {other}"
        for path, part in parts.items()
        for other in imported(path)
        if other in order and order.index(other) > order.index(part)
    ]
    assert backwards == []

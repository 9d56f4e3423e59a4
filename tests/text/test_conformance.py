import json
import re
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "scripts/conformance.py"


def conformance(folder):
    done = subprocess.run([sys.executable, SCRIPT, "mindspore", folder], capture_output=True, text=True, check=False)
    return done.returncode, done.stdout.splitlines()


def test_every_recorded_case_matches_but_for_marked_bugs_with_no_correction(shared):
    folder = shared / "reference/mindspore"
    cases = [case for file in folder.glob("*.json") for case in json.loads(file.read_bytes())]
    skipped = sum("known_bug" in case and "corrected" not in case for case in cases)
    status, lines = conformance(folder)
    assert lines[-1] == f"{len(cases) - skipped} of {len(cases) - skipped} match, {skipped} skipped", lines
    assert status == 0


def test_mismatches_fail_and_skips_give_their_reason(tmp_path):
    fold = {"op": "CaseFold", "args": {}, "input": "A"}
    cases = [
        fold | {"expected": "a"},
        fold | {"expected": "?", "known_bug": ["some-bug"], "corrected": "a"},
        fold | {"expected": "A"},
        fold | {"error": {}},
        fold | {"input": 1, "expected": "1"},
        fold | {"expected": "?", "known_bug": ["some-bug"]},
        {"op": "RegexReplace", "args": {"pattern": r"\Ga", "replace": ""}, "input": "a", "expected": ""},
    ]
    (tmp_path / "Cases.json").write_text(json.dumps(cases))
    status, lines = conformance(tmp_path)
    assert (status, lines[-1]) == (1, "2 of 5 match, 2 skipped")
    assert re.findall(r"MISMATCH Cases.json\[(\d)", "".join(lines)) == ["2", "3", "4"]
    assert "some-bug" in lines[3] and "regex refused" in lines[4]


def test_a_folder_without_cases_fails(tmp_path):
    assert conformance(tmp_path) == (1, [])

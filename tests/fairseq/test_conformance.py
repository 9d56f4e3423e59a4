import json
import subprocess
import sys
from pathlib import Path


def conformance(folder):
    command = [sys.executable, Path(__file__).parents[2] / "scripts/conformance.py", "fairseq", folder]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert not done.stderr
    return done.returncode, done.stdout.splitlines()


def test_the_recorded_cases_match(shared):
    status, lines = conformance(shared / "reference/fairseq")
    assert (status, lines[-1]) == (0, "2132 of 2132 match, 576 skipped"), lines


def test_one_wrong_token_is_a_mismatch(shared, tmp_path):
    (tmp_path / "bin").symlink_to(shared / "reference/fairseq/bin")
    case = json.loads((shared / "reference/fairseq/batches.json").read_bytes())[0]
    case["expected"]["batches"][1]["batch"]["prev_output_tokens"][2][3] += 1
    (tmp_path / "batches.json").write_text(json.dumps([case]))
    status, lines = conformance(tmp_path)
    assert (status, len(lines)) == (1, 2)
    assert lines[0].startswith("MISMATCH batches/defaults batch 1: expected {'prev_output_tokens'")

import os
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"

os.environ["HF_UPDATE_DOWNLOAD_COUNTS"] = "0"


@pytest.fixture(scope="session")
def shared():
    """Real corpora and recorded reference outputs, kept beside the checkout."""
    if not SHARED.is_dir():
        if os.environ.get("HFMULTI_REQUIRE_SHARED"):
            pytest.fail(f"{SHARED} is missing")
        pytest.skip("needs the corpora and references in ../shared")
    return SHARED

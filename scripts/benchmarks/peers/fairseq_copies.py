"""The share of fairseq's rows that have a copy in their own batch, and its rows a batch, over an epoch.

python fairseq_copies.py PEER_SCRIPTS DATA_BIN
"""

import json
import sys
from collections import Counter

sys.path.insert(0, sys.argv[1])

from bench_common import pairs_in
from common import make_task

pairs = ["-".join(pair) for pair in pairs_in(sys.argv[2], ".idx")]
sampling = {"sampling_method": "temperature", "sampling_temperature": 5}
tags = {"encoder_langtok": "src", "decoder_langtok": True}
task = make_task({"data": [sys.argv[2]], "lang_pairs": pairs, **sampling, **tags})
task.load_dataset("train", epoch=1, combine=True)
dataset = task.dataset("train")
batches = task.get_batch_iterator(dataset, max_tokens=4096, max_positions=(1024, 1024), ignore_invalid_inputs=True)
counts = [Counter(map(dataset._get_dataset_and_index, batch)).values() for batch in batches.frozen_batches]
rows = sum(map(sum, counts))
print(json.dumps({"copies": sum(n for batch in counts for n in batch if n > 1) / rows, "rows": rows / len(counts)}))

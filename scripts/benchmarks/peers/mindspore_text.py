"""Rows per CPU-second of MindSpore's text operations, in each mode that they can run in. Takes a JSON file of jobs."""

import json
import sys
import time
from pathlib import Path

import mindspore
import mindspore.dataset as ds
import numpy as np
from mindspore.dataset import text

ELEMENTWISE = {"CaseFold", "NormalizeUTF8", "ToNumber", "Lookup"}  # RegexReplace is wrong on more than one string
EAGER_SECONDS = 0.5
CONVERTERS = {
    "normalize_form": text.NormalizeForm.__getitem__,
    "out_type": text.SPieceTokenizerOutType.__getitem__,
    "data_type": lambda name: getattr(mindspore, name),
    "vocab": text.Vocab.from_list,
}


def operation_of(name, arguments):
    converters = CONVERTERS | ({"mode": text.JiebaMode.__getitem__} if name == "JiebaTokenizer" else {})
    return getattr(text, name)(**{key: converters.get(key, lambda v: v)(value) for key, value in arguments.items()})


def eager(operation, columns):
    """A call for each row. The rows are shuffled, so the first of them stand for all."""
    rows = [[np.array(cell) for cell in row] for row in zip(*(column[:20_000] for column in columns), strict=True)]
    operation(*rows[0])
    start = time.process_time()
    for done, row in enumerate(rows, 1):
        operation(*row)
        if done % 16 == 1 and time.process_time() - start > EAGER_SECONDS:
            break
    return done / (time.process_time() - start)


def tensors(operation, rows):
    """Many rows a call, as one tensor."""
    chunks = [np.hstack(rows[start : start + 1000]) for start in range(0, len(rows), 1000)]
    start = time.process_time()
    for chunk in chunks:
        operation(chunk)
    return len(rows) / (time.process_time() - start)


def mapped(operation, rows, file):
    """`dataset.map`, from the first row out, so that loading a dictionary does not count."""
    file.write_text("\n".join(rows))
    dataset = ds.TextFileDataset(str(file), shuffle=False, num_parallel_workers=1).map(
        operation, num_parallel_workers=1
    )
    results = dataset.create_tuple_iterator(num_epochs=1, output_numpy=True, do_copy=False)
    next(results)
    start = time.process_time()
    return sum(1 for _ in results) / (time.process_time() - start)


def main(file):
    work = json.loads(file.read_bytes())
    for name, arguments, inputs in work["jobs"]:
        operation, columns = operation_of(name, arguments), [work["inputs"][key] for key in inputs]
        rates = {"eager": eager(operation, columns)}
        if name in ELEMENTWISE:
            rates["whole tensors"] = tensors(operation, columns[0])
        elif isinstance(columns[0][0], str):
            rates["dataset.map"] = mapped(operation, columns[0], file.with_suffix(".txt"))
        yield rates


if __name__ == "__main__":
    print(json.dumps(list(main(Path(sys.argv[1])))))

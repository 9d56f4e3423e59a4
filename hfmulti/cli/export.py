"""`export`."""

import sys
from pathlib import Path
from typing import Any

import click

import hfmulti
from hfmulti.cli.options import MIX, STORE, given


@click.command(short_help="Write a mix as TSV or Moses text.")
@STORE
@MIX
@click.option("--format", "form", type=click.Choice(["tsv", "moses"]), default="tsv", show_default=True)
@click.option("-o", "--output", default="-", help="A file, or the stem of Moses files.  [default: standard output]")
@click.option("--overwrite", is_flag=True, help="Replace files that exist.")
@click.option("--tag", help="Put this before each source, as in '>>{tgt}<<'; also {src} and {category}.")
@click.option("--pieces", is_flag=True, help="Write the vocabulary's tokens, not the text as it was read.")
@click.option("--epochs", type=click.IntRange(0), default=1, show_default=True, help="0 never ends.")
def export(store: str, revision: str | None, form: str, output: str, overwrite: bool, **options: Any) -> None:
    """Write the rows of a mix, in the order drawn: source and target with a tab between, or in two files."""
    from hfmulti.report.export import Export

    style = {name: options.pop(name) for name in ("tag", "pieces", "epochs")}
    rows = Export(hfmulti.load(store, revision=revision).mix(**given(options)), **style)
    if output != "-":
        rows.to_files(Path(output), form == "moses", overwrite)
    elif form == "moses" and len(rows.sides) > 1:
        raise click.UsageError("Moses text is two files: name their stem with --output, or write TSV.")
    else:
        rows.to_streams([sys.stdout.buffer])

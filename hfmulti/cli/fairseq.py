"""`fairseq preprocess`, `plan`, `import` and `export`."""

import click

from hfmulti.cli.options import foreign_flags

_FLAGS = click.argument("flags", nargs=-1, type=click.UNPROCESSED)


@click.group(short_help="Work with fairseq's files and flags.")
def fairseq() -> None:
    """Work with fairseq's files and flags."""


@fairseq.command(context_settings=foreign_flags(), short_help="Binarize text, as fairseq-preprocess does.")
@_FLAGS
def preprocess(flags: tuple[str, ...]) -> None:
    """Write a data-bin, given the FLAGS of fairseq-preprocess."""
    import hfmulti.fairseq

    sizes = " and ".join(f"{len(vocab):,}" for vocab in hfmulti.fairseq.preprocess(flags))
    click.echo(f"Binarized with dictionaries of {sizes} entries.")


@fairseq.command(context_settings=foreign_flags(), short_help="Show what a command line would train on.")
@_FLAGS
def plan(flags: tuple[str, ...]) -> None:
    """Show the first epoch of a command line of fairseq-train, or the test set of one of fairseq-generate."""
    import hfmulti.fairseq

    task = hfmulti.fairseq.load(flags)
    click.echo(repr((task.test if task.flags.generates else task.train).batches()))


@fairseq.command("import", context_settings=foreign_flags(), short_help="Turn a data-bin into a store.")
@click.argument("data")
@click.argument("store")
@click.option("--overwrite", is_flag=True, help="Replace the store that is there.")
@_FLAGS
def import_(data: str, store: str, overwrite: bool, flags: tuple[str, ...]) -> None:
    """Copy the ids in the directories DATA into STORE. FLAGS of fairseq-train choose pairs and language tokens."""
    import hfmulti.fairseq

    click.echo(repr(hfmulti.fairseq.import_data_bin([data, *flags], store, overwrite=overwrite)))


@fairseq.command(short_help="Turn a store into a data-bin.")
@click.argument("store")
@click.argument("destdir")
def export(store: str, destdir: str) -> None:
    """Write STORE into the empty folder DESTDIR, as files that fairseq loads."""
    import hfmulti.fairseq

    hfmulti.fairseq.export_data_bin(store, destdir)

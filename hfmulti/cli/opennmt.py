"""`opennmt preprocess` and `plan`."""

import click

from hfmulti.cli.options import foreign_flags

_FLAGS = click.argument("flags", nargs=-1, type=click.UNPROCESSED)


@click.group(short_help="Work with OpenNMT's and eole's flags and YAML.")
def opennmt() -> None:
    """Work with OpenNMT's and eole's flags and YAML."""


@opennmt.command(context_settings=foreign_flags(), short_help="Build the store that -save_data names.")
@_FLAGS
def preprocess(flags: tuple[str, ...]) -> None:
    """Build the store that -save_data names, given the FLAGS of onmt_preprocess, or -config and a YAML file."""
    import hfmulti.opennmt

    hfmulti.opennmt.preprocess(flags)


@opennmt.command(context_settings=foreign_flags(), short_help="Show what a command line would train on.")
@_FLAGS
def plan(flags: tuple[str, ...]) -> None:
    """Show the first epoch, given the FLAGS of onmt_train, or -config and a YAML file."""
    import hfmulti.opennmt

    click.echo(repr(hfmulti.opennmt.load(flags).batches()))

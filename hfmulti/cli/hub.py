"""`push` and `verify`."""

from typing import Any

import click

import hfmulti
from hfmulti.cli.options import STORE


@click.command(short_help="Publish a store on the Hub.")
@click.argument("store")
@click.argument("repo_id")
@click.option("--private/--public", default=None, help="What a new dataset is.  [default: private]")
@click.option("--token", help="[default: HF_TOKEN, or that of `hf auth login`]")
@click.option("--revision", help="The branch, which is made if need be.  [default: main]")
@click.option("-m", "--message", "commit_message", help="The commit's message.")
@click.option("--overwrite", is_flag=True, help="Replace the Hub's card, and files that no store put there.")
def push(store: str, repo_id: str, **options: Any) -> None:
    """Publish STORE as the Hub dataset REPO_ID, such as me/corpus, in one commit. Prints the commit's address."""
    click.echo(hfmulti.load(store).push_to_hub(repo_id, **options).commit_url)


@click.command(short_help="Check a store's files against their digests.")
@STORE
def verify(store: str, revision: str | None) -> None:
    """Check each file that the manifest of STORE lists against its SHA-256. A store on the Hub is fetched whole."""
    click.echo(f"All {hfmulti.load(store, revision=revision).store.verify():,} files match their digests.")

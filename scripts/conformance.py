"""Replay a peer's recorded outputs against this project. Exits with status 1 if any case differs."""

import sys
from collections import Counter
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

import click
import suites

SUITES = [module.name for module in iter_modules(suites.__path__)]


@click.command(help=__doc__)
@click.argument("suite", type=click.Choice(SUITES))
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(suite: str, folder: Path) -> None:
    outcomes = list(import_module(f"suites.{suite}").run(folder.resolve()))
    if not outcomes:
        raise click.ClickException(f"{folder} holds no {suite} cases")
    skipped = Counter(outcome.skipped for outcome in outcomes if outcome.skipped)
    mismatches = [outcome for outcome in outcomes if outcome.mismatch]
    for outcome in mismatches:
        click.echo(f"MISMATCH {outcome.case}: {outcome.mismatch}")
    for reason, count in skipped.most_common():
        click.echo(f"skipped {count}: {reason}")
    compared = len(outcomes) - skipped.total()
    click.echo(f"{compared - len(mismatches)} of {compared} match, {skipped.total()} skipped")
    sys.exit(1 if mismatches else 0)


if __name__ == "__main__":
    main()

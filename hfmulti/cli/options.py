"""Options that several commands share."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import click

Decorator: TypeAlias = Callable[[Any], Any]


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def foreign_flags() -> dict[str, Any]:
    """Settings of a command that passes another program's flags on. `-h` would be found in `-shard_size`."""
    return {"ignore_unknown_options": True, "help_option_names": ["--help"]}


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Options that were left out are not passed on, so defaults live in the library alone."""
    return {name: value for name, value in options.items() if value is not None}


def _shares(_context: click.Context, _option: click.Parameter, text: str | None) -> dict[str, float] | None:
    """`en-de=1,mined:*=7` as a dict."""
    if text is None:
        return None
    entries = [entry.partition("=") for entry in text.split(",")]
    try:
        shares = {name.strip(): float(number) for name, _, number in entries}
    except ValueError:
        raise click.BadParameter(f"write NAME=NUMBER,NAME=NUMBER, not {text!r}.") from None
    if len(shares) < len(entries):
        raise click.BadParameter(f"{text!r} gives a name twice.")
    return shares


def _weights(context: click.Context, option: click.Parameter, text: str | None) -> dict[str, float] | str | None:
    return _shares(context, option, text) if text and "=" in text and not Path(text).is_file() else text


def _yaml(kind: Any, _context: click.Context, _option: click.Parameter, text: str | None) -> Any:
    if text is None:
        return None
    import msgspec

    try:
        return msgspec.yaml.decode(text, type=kind)
    except msgspec.DecodeError as error:
        raise click.BadParameter(f"{text!r} is not like the example in --help: {error}") from None


def _directions(_context: click.Context, _option: click.Parameter, text: str | None) -> str | list[str] | None:
    return text.split(",") if text and "," in text else text


_SCHEDULE, _NOISE = partial(_yaml, list[dict[str, Any]]), partial(_yaml, dict[str, Any])

STORE = together(
    click.argument("store"),
    click.option("--revision", help="The branch, tag or commit, if STORE is a Hub id."),
)
MIX = together(
    click.argument("sources", metavar="[SOURCE]...", nargs=-1, callback=lambda _, __, names: list(names) or None),
    click.option("--split", help="train, validation or test.  [default: train]"),
    click.option("--directions", callback=_directions, help="both, or patterns such as 'en-*,*-en'."),
    click.option("-T", "--temperature", type=float, help="1 is proportional, and higher is more even."),
    click.option("--weights", callback=_weights, help="'en-de=1,mined:*=7', a file of weights, uniform or unimax."),
    click.option("--categories", callback=_shares, help="A share for each category: 'main=3,mined=1'."),
    click.option("--max-passes", type=float, help="The most passes over any source in an epoch."),
    click.option("--unit", help="What sizes and weights count: rows or tokens."),
    click.option("--rotation", is_flag=True, default=None, help="Take whole weights as turns."),
    click.option("--schedule", callback=_SCHEDULE, help="Later weightings: '[{epoch: 2, temperature: 5}]'."),
    click.option("--epoch-size", type=float, metavar="ROWS", help="[default: the sum of the sources' rows]"),
    click.option("--seed", type=int, help="[default: 0]"),
    click.option("--noise", callback=_NOISE, help="For denoised sources: '{mask: 0.2}'."),
    click.option("--block-size", type=int, help="The most tokens in a block of monolingual text."),
    click.option("--break-mode", help="Where such a block may end."),
)

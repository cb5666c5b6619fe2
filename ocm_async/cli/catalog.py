"""Choose controllers by name or family, as `--controllers` asks."""

from collections.abc import Mapping, Sequence
from itertools import chain
from types import MappingProxyType
from typing import NamedTuple

from ocm_async.runtime import ConfigError, Controller

Groups = Mapping[str, Sequence[Controller]]


class Chosen(NamedTuple):
    controllers: list[Controller]
    required: set[str]  # asked for by their own names, or by a group that is no default


def choose(
    families: Groups, request: str | None, on_request: Groups = MappingProxyType({})
) -> Chosen:
    """Leaving out beats asking for. With nothing asked for, every family is.

    A group of `on_request` may hold controllers of the families, and others that only it brings.
    """
    default = [controller for family in families.values() for controller in family]
    everything = list(dict.fromkeys(chain(default, *on_request.values())))
    known = {**families, **on_request, **{each.name: [each] for each in everything}}
    words = [word.strip() for word in (request or "").split(",") if word.strip()]
    for word in words:
        if word.removeprefix("-") not in known:
            raise ConfigError(
                f"--controllers: unknown name {word!r}; choose from {', '.join(known)}"
            )
    asked = [word for word in words if not word.startswith("-")]
    wanted = {each for word in asked for each in known[word]} if asked else set(default)
    wanted -= {each for word in words if word.startswith("-") for each in known[word[1:]]}
    if not wanted:
        raise ConfigError("--controllers leaves no controller to run; name at least one")
    chosen = [controller for controller in everything if controller in wanted]
    required = {each for word in asked if word not in families for each in known[word]}
    return Chosen(chosen, {controller.name for controller in wanted & required})

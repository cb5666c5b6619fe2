"""Choose controllers by name or family, as `--controllers` asks."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ocm_async.runtime import ConfigError, Controller


class Chosen(NamedTuple):
    controllers: list[Controller]
    required: set[str]  # asked for by their own names


def choose(families: Mapping[str, Sequence[Controller]], request: str | None) -> Chosen:
    """Leaving out beats asking for. With nothing asked for, every controller is."""
    everything = [controller for family in families.values() for controller in family]
    known = {**families, **{controller.name: [controller] for controller in everything}}
    words = [word.strip() for word in (request or "").split(",") if word.strip()]
    for word in words:
        if word.removeprefix("-") not in known:
            raise ConfigError(
                f"--controllers: unknown name {word!r}; choose from {', '.join(known)}"
            )
    asked = [word for word in words if not word.startswith("-")]
    wanted = {each for word in asked for each in known[word]} if asked else set(everything)
    wanted -= {each for word in words if word.startswith("-") for each in known[word[1:]]}
    if not wanted:
        raise ConfigError("--controllers leaves no controller to run; name at least one")
    chosen = [controller for controller in everything if controller in wanted]
    return Chosen(chosen, {controller.name for controller in chosen if controller.name in asked})

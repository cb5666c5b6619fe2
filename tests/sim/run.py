"""Play one story from start to end."""

import hashlib
import random
from typing import NamedTuple

import orjson
import structlog

from ocm_async import clock
from tests.sim.loop import virtual_loop
from tests.sim.oracle import Broken
from tests.sim.server import linked
from tests.sim.story import clock_time
from tests.sim.world import World


class Outcome(NamedTuple):
    broken: Broken | None
    digest: str  # of every change on the hub and its time, to compare two runs by
    seconds: float  # simulated


def play(story, ignored=(), verbose=False):
    """Python's string hashes must be fixed, as `python -m tests.sim` sees to, for a replay."""
    digest, broken = hashlib.sha256(), None
    with virtual_loop() as loop:
        world = World(story, loop)
        world.oracle.ignored = ignored

        def record(change):
            if change.kind != "Lease":  # it names this host
                digest.update(orjson.dumps([loop.time(), change.new], option=orjson.OPT_SORT_KEYS))

        def log(logger, level, event):
            if event.get("exc_info"):
                structlog.processors.format_exc_info(logger, level, event)
                world.oracle.breaks("crash", event["exception"])
            if verbose:
                print(
                    clock_time(world.now - world.began), *(f"{k}={it}" for k, it in event.items())
                )
            raise structlog.DropEvent

        def on_error(loop, context):
            errors.append(context.get("exception") or AssertionError(context["message"]))

        errors = []
        structlog.configure(
            processors=[log],
            wrapper_class=structlog.make_filtering_bound_logger("info"),
            cache_logger_on_first_use=False,
        )
        world.store.listeners.append(record)
        loop.set_exception_handler(on_error)
        token = clock.current.set(clock.Clock(world.wall, loop.time, random.Random(story.seed)))
        try:
            with linked(world.links):
                loop.run_until_complete(world.play())
        except Broken as error:
            broken = error
        finally:
            clock.current.reset(token)
    if errors:
        raise errors[0]  # of the simulator itself
    return Outcome(broken, digest.hexdigest()[:16], loop.time())

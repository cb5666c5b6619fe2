"""Run `python -m ocm_async` as a user does."""

import os
import sys
from typing import NamedTuple

import anyio
import orjson


class Finished(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        return orjson.loads(self.out)


async def run(*command, environ=None, **options):
    done = await anyio.run_process(
        [str(word) for word in command], check=False, env=os.environ | (environ or {}), **options
    )
    return Finished(done.returncode, done.stdout.decode(), done.stderr.decode())


async def ocm_async(*arguments, environ=None):
    return await run(sys.executable, "-m", "ocm_async", *arguments, environ=environ)

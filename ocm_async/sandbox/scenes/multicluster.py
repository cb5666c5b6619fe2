from ocm_async.sandbox.stage import Stage


async def play(stage: Stage) -> None:
    pass

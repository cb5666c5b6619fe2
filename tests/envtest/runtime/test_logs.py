import sys

import anyio

from ocm_async.sandbox import fleet


async def test_the_operator_goes_on_when_its_log_pipe_closes(hub):
    await fleet.add_cluster(hub, "c1")
    flags = f"--kubeconfig={hub.plane.kubeconfig}", "--http-address=127.0.0.1:0"
    command = [sys.executable, "-m", "ocm_async", "run", "--controllers=addon-token", *flags]

    async with await anyio.open_process(command) as operator:
        try:
            await operator.stderr.receive()
            await operator.stderr.aclose()
            for addon in ("c1/logs", "c1/metrics"):
                await fleet.add_addon(hub, addon)
                await fleet.until_token_ready(hub, addon)
        finally:
            operator.terminate()

    assert operator.returncode == 0

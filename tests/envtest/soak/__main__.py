"""`make soak`"""

import itertools
import os
import secrets
import tempfile
from pathlib import Path

import cyclopts

from ocm_async.sandbox.admin import sandbox_cluster
from ocm_async.sandbox.crds import definitions
from tests.envtest.harness.operator import Lab
from tests.envtest.soak import crash_points
from tests.envtest.soak.run import Soak


async def main(*, seconds: float = 300, seed: int | None = None):
    """The seed fixes the edits and the faults, though not how they interleave with the operator."""
    seed = secrets.randbelow(10**6) if seed is None else seed
    print(f"Soaking for {seconds:g} s with --seed {seed}", flush=True)
    crds = os.environ.get("OCM_ASYNC_TEST_CRDS")
    chosen = definitions(("v1alpha1", "v1beta1")[seed % 2], Path(crds) if crds else None)
    with tempfile.TemporaryDirectory() as folder:
        lab = Lab(Path(folder))
        async with sandbox_cluster(chosen) as hub, sandbox_cluster(chosen) as admin, lab.stack:
            print("Passed:", await Soak(hub, admin, lab, seed).run(seconds))
        async with sandbox_cluster(chosen) as hub:
            for scenario in crash_points.SCENARIOS:
                count = await crash_points.check(hub, scenario, Path(folder), itertools.count(1))
                print(f"Passed: {count} crash points of {scenario}", flush=True)


cyclopts.run(main)

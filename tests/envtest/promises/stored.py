"""Put objects that an earlier release wrote into a cluster."""

import re
from pathlib import Path

import yaml


async def load(cluster, name):
    """Create the objects of a file as they stand there, with their status.

    A server assigns UIDs and generations itself. So each mention of one is translated, also the
    last twelve characters of a UID, by which the brake's ledger names an object.
    """
    text = (Path(__file__).parent / name).read_text()
    for body in yaml.safe_load_all(text):
        metadata = body["metadata"]
        if namespace := metadata.get("namespace"):
            await cluster.ensure_namespace(namespace)
        bare = {key: it for key, it in body.items() if key not in ("apiVersion", "status")}
        bare["metadata"] = {"name": metadata["name"], "namespace": namespace or ""}
        old, new = metadata["uid"], (await cluster.create_from(bare))["metadata"]["uid"]
        text = text.replace(old, new).replace(old[-12:], new[-12:])
    for body in yaml.safe_load_all(text):
        metadata = body["metadata"]
        ref = f"{metadata.get('namespace', '')}/{metadata['name']}"
        generation = metadata.pop("generation", None)
        await cluster.patch(body["kind"], ref, {"metadata": metadata})
        if status := body.get("status"):
            await cluster.patch_status(body["kind"], ref, _renumbered(status, generation))


def _renumbered(status, generation):
    """A new object has the generation 1, and a report on an earlier one stays behind it."""
    return yaml.safe_load(
        re.sub(
            r"(?<=\bobservedGeneration: )\d+",
            lambda found: str(int(int(found[0]) == generation)),
            yaml.safe_dump(status),
        )
    )

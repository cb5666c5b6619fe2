"""Write each overlay's roles.yaml from the rights that its controllers declare: `make roles`."""

from pathlib import Path

import yaml

from ocm_async.cli import app
from ocm_async.cli.run import RunOptions
from ocm_async.kube.resource import Json
from ocm_async.runtime.rights import EVENT_RIGHTS, Right, as_rules, lease_rights

OVERLAYS = sorted(file.parent for file in Path(__file__).parent.glob("overlays/*/settings.env"))
_HEADER = "# Written by `make roles` from settings.env and the controllers' declared rights.\n"


def flags_of(overlay: Path) -> list[str]:
    lines = [line.strip() for line in (overlay / "settings.env").read_text().splitlines()]
    settings = (line.split("=", 1) for line in lines if line and not line.startswith("#"))
    return [
        f"--{name.removeprefix('OCM_ASYNC_').lower().replace('_', '-')}={value}"
        for name, value in settings
    ]


def render(overlay: Path) -> str:
    options: RunOptions = app.parse_args(["run", *flags_of(overlay)])[1].arguments["options"]
    needed = [right for controller in options.chosen().controllers for right in controller.rights]
    if narrow := [str(right) for right in needed if right.namespace]:
        raise ValueError(f"a ClusterRole would grant more than this asks for: {narrow}")
    roles = [
        _role("ClusterRole", [*needed, *EVENT_RIGHTS]),
        _role("Role", lease_rights("", options.lease.lease_name)),
    ]
    return _HEADER + yaml.safe_dump_all(roles, default_flow_style=None, sort_keys=False, width=100)


def _role(kind: str, rights: list[Right]) -> Json:
    return {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": kind,
        "metadata": {"name": "ocm-async"},
        "rules": as_rules(rights),
    }


if __name__ == "__main__":
    for folder in OVERLAYS:
        (folder / "roles.yaml").write_text(render(folder))

"""The entry points: `ocm-async` or `python -m ocm_async`, and the kubectl plugin."""

import gc
import importlib
import sys


def _load() -> None:
    gc.disable()  # a quarter of the start would go on collections that find nothing
    importlib.import_module("ocm_async.cli")
    gc.freeze()
    gc.enable()


def main() -> None:
    _load()
    from ocm_async import cli

    cli.main()


def kubectl_plugin() -> None:
    """Someone who types a plugin's name expects its help, not an operator on their cluster."""
    _load()
    from ocm_async import cli

    cli.app.default_command = None
    cli.app.help = "A Kubernetes operator for fleets of clusters."
    cli.app.usage = "Usage: kubectl ocm-async COMMAND [OPTIONS]"
    cli.main()


def kubectl_completion() -> None:
    _load()
    from ocm_async.cli import app, completion

    print(*completion.kubectl_answer(app, sys.argv[1:]), sep="\n")


if __name__ == "__main__":
    main()

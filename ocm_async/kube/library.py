"""The two classes of kubernetes_asyncio that we use, without the rest of it.

Its packages import every generated API and model, which takes the imports of each command from 1.2
to 2.1 s of CPU, and from 72 to 110 MiB. So their `__init__` files are passed over, and nothing of
that is left in `sys.modules` for another importer to find.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.metadata import distribution
from importlib.util import module_from_spec
from typing import TYPE_CHECKING, Any

__all__ = ["Configuration", "RESTClientObject"]

_ROOT = "kubernetes_asyncio"


def _load(module: str, name: str) -> Any:
    earlier = {key: sys.modules.pop(key) for key in list(sys.modules) if key.startswith(_ROOT)}
    try:
        for package in (_ROOT, f"{_ROOT}.client"):
            spec = ModuleSpec(package, None)
            folder = distribution(_ROOT).locate_file(package.replace(".", "/"))
            spec.submodule_search_locations = [str(folder)]
            sys.modules[package] = module_from_spec(spec)
        return getattr(import_module(f"{_ROOT}.client.{module}"), name)
    finally:
        for key in [key for key in sys.modules if key.startswith(_ROOT)]:
            del sys.modules[key]
        sys.modules.update(earlier)


if TYPE_CHECKING:
    from kubernetes_asyncio.client.configuration import Configuration
    from kubernetes_asyncio.client.rest import RESTClientObject
else:
    Configuration = _load("configuration", "Configuration")
    RESTClientObject = _load("rest", "RESTClientObject")

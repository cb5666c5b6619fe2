"""Find etcd and the Kubernetes binaries, and download them on first use."""

import os
import platform
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ocm_async.kube.errors import ConfigError

KUBERNETES_VERSION = "1.34.3"
_PACKAGES = (
    f"kubernetes-server =={KUBERNETES_VERSION}",
    f"kubernetes-client =={KUBERNETES_VERSION}",
    "etcd ==3.4.16",
)
_SUPPLY_YOUR_OWN = (
    "set KUBEBUILDER_ASSETS to a folder that holds etcd and kube-apiserver; "
    "`setup-envtest use -p path` makes one"
)


async def find_binary(name: str) -> Path:
    if assets := os.environ.get("KUBEBUILDER_ASSETS"):
        binary = Path(assets, name)
        if not os.access(binary, os.X_OK):
            raise ConfigError(f"KUBEBUILDER_ASSETS ({assets}) holds no executable {name}; add it")
        return binary
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        raise ConfigError(
            f"control plane binaries are downloaded only for Linux x86-64, not for "
            f"{sys.platform} {platform.machine()}; {_SUPPLY_YOUR_OWN}"
        )
    return await _install(f"kubernetes-{KUBERNETES_VERSION}", _PACKAGES) / name


async def _install(label: str, packages: Sequence[str]) -> Path:
    """Install conda-forge packages in the user's cache, once, and return their `bin` folder."""
    try:
        import platformdirs
        import rattler
    except ImportError:
        raise ConfigError(
            'the sandbox extra is not installed; run `pip install ".[sandbox]"` in the checkout, '
            f"or {_SUPPLY_YOUR_OWN}"
        ) from None
    prefix = platformdirs.user_cache_path("ocm-async", ensure_exists=True) / label
    if not prefix.exists():
        print(f"Downloading {label} from conda-forge to {prefix}", file=sys.stderr)
        # It is renamed when whole, so a broken or concurrent download leaves nothing half done.
        with tempfile.TemporaryDirectory(dir=prefix.parent) as scratch:
            staged = Path(scratch, label)
            try:
                records = await rattler.solve(
                    ["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect()
                )
                await rattler.install(records, staged, show_progress=True)
                staged.rename(prefix)  # noqa: ASYNC240
            except Exception as error:  # rattler's errors share no base class
                if not prefix.exists():
                    raise ConfigError(
                        f"cannot download {label} ({error}); "
                        f"check the network, or {_SUPPLY_YOUR_OWN}"
                    ) from None
    return prefix / "bin"

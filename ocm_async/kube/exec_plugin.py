"""Run a kubeconfig's credential plugin."""

import os
import subprocess

import anyio
import orjson
from pydantic import AliasPath, AwareDatetime, BaseModel, Field, ValidationError

from ocm_async.kube.connection import ExecPlugin
from ocm_async.kube.errors import ConfigError
from ocm_async.kube.resource import Json


class ExecCredential(BaseModel):
    token: str | None = Field(None, validation_alias=AliasPath("status", "token"), repr=False)
    key: str | None = Field(None, validation_alias=AliasPath("status", "clientKeyData"), repr=False)
    certificate: str | None = Field(
        None, validation_alias=AliasPath("status", "clientCertificateData")
    )
    expires: AwareDatetime | None = Field(
        None, validation_alias=AliasPath("status", "expirationTimestamp")
    )


async def run_plugin(plugin: ExecPlugin, seconds: float) -> ExecCredential:
    """Neither of the plugin's outputs reaches an error message: both can hold credentials."""
    spec: Json = {"interactive": False}
    if plugin.cluster_info is not None:
        spec["cluster"] = plugin.cluster_info
    request = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
    environment = os.environ | dict(plugin.environment)
    environment["KUBERNETES_EXEC_INFO"] = orjson.dumps(request).decode()
    subject = f"the credential plugin {plugin.command!r}"
    try:
        with anyio.fail_after(seconds):
            result = await anyio.run_process(
                [plugin.command, *plugin.arguments],
                env=environment,
                stdin=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
        credential = ExecCredential.model_validate_json(result.stdout)
    except TimeoutError:
        raise ConfigError(f"{subject} did not finish within {seconds:g} s") from None
    except OSError as error:
        hint = " ".join(plugin.install_hint.split()) or "install it or correct the kubeconfig"
        raise ConfigError(f"{subject} cannot be started ({error.strerror}); {hint}") from None
    except subprocess.CalledProcessError as error:
        raise ConfigError(
            f"{subject} exited with status {error.returncode}; run it by hand to see why"
        ) from None
    except ValidationError:
        raise ConfigError(f"{subject} did not print a valid ExecCredential") from None
    if not credential.token and not (credential.certificate and credential.key):
        raise ConfigError(f"{subject} returned neither a token nor a certificate and key")
    return credential

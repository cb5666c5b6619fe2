"""The kubeconfig file format. Errors name a field or a line, and never quote the content."""

import base64
import binascii
from typing import Annotated, Any

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from ocm_async.kube.errors import ConfigError
from ocm_async.kube.yaml_loader import Loader, TooComplex, check_size

MAX_BYTES = 2 * 1024 * 1024  # twice what a Secret can hold
MAX_DEPTH = 32
MAX_NODES = 100_000


def _decode(value: Any) -> bytes:
    try:
        return base64.b64decode("".join(value.split()), validate=True)
    except (AttributeError, TypeError, ValueError, binascii.Error):
        raise ValueError("not valid base64") from None


_Data = Annotated[bytes | None, BeforeValidator(_decode)]


class _Section(BaseModel):
    model_config = ConfigDict(
        alias_generator=lambda name: name.replace("_", "-"), coerce_numbers_to_str=True
    )

    @model_validator(mode="before")
    @classmethod
    def _empty_means_unset(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return {key: item for key, item in value.items() if item not in (None, "")}


class Extension(_Section):
    name: str = ""
    extension: Any = None


class ClusterSection(_Section):
    server: str = ""
    certificate_authority: str | None = None
    certificate_authority_data: _Data = None
    insecure_skip_tls_verify: bool = False
    tls_server_name: str | None = None
    proxy_url: str | None = None
    extensions: list[Extension] = []


class Variable(_Section):
    name: str
    value: str = ""


class Exec(_Section):
    command: str
    args: list[str] = []
    env: list[Variable] = []
    api_version: str = Field("client.authentication.k8s.io/v1", alias="apiVersion")
    provide_cluster_info: bool = Field(False, alias="provideClusterInfo")
    install_hint: str = Field("", alias="installHint")
    interactive_mode: str = Field("IfAvailable", alias="interactiveMode")


class AuthProvider(_Section):
    name: str = ""
    config: dict[str, str] = {}


class UserSection(_Section):
    token: str | None = None
    token_file: str | None = Field(None, alias="tokenFile")
    client_certificate: str | None = None
    client_certificate_data: _Data = None
    client_key: str | None = None
    client_key_data: _Data = None
    exec: Exec | None = None
    auth_provider: AuthProvider | None = None
    username: str | None = None
    as_user: str | None = Field(None, alias="as")
    as_uid: str | None = None
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}


class ContextSection(_Section):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class NamedCluster(_Section):
    name: str = ""
    cluster: ClusterSection = ClusterSection()


class NamedUser(_Section):
    name: str = ""
    user: UserSection = UserSection.model_validate({})


class NamedContext(_Section):
    name: str = ""
    context: ContextSection = ContextSection()


class Kubeconfig(_Section):
    clusters: list[NamedCluster] = []
    users: list[NamedUser] = []
    contexts: list[NamedContext] = []
    current_context: str = ""


def parse(content: bytes, max_nodes: int = MAX_NODES) -> Kubeconfig:
    if len(content) > MAX_BYTES:
        raise ConfigError(f"it is larger than {MAX_BYTES // 1024 // 1024} MiB")
    document = _load(content, max_nodes)
    if not isinstance(document, dict | None):
        raise ConfigError("it is not a kubeconfig: expected a mapping with clusters and contexts")
    try:
        return Kubeconfig.model_validate(document or {})
    except ValidationError as error:
        first = error.errors()[0]
        raise ConfigError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    except ValueError:
        raise ConfigError("it holds a number that is too long") from None


def _load(content: bytes, max_nodes: int) -> Any:
    try:
        check_size(content, MAX_DEPTH, max_nodes)
        # As kubectl does, read the first document and ignore a trailing `---`.
        return next(iter(yaml.load_all(content, Loader)), None)
    except yaml.reader.ReaderError:
        raise ConfigError("it is not UTF-8 or UTF-16 text") from None
    except TooComplex as error:
        raise ConfigError(str(error.problem)) from None
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise ConfigError(f"it is not valid YAML{where}") from None

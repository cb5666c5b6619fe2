"""Who a kubeconfig's credential stands for, and for how long. Nothing here verifies it."""

import base64
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from pydantic import AwareDatetime, BaseModel

from ocm_async.kube.connection import Connection, Material

SHORTEST_TOKEN = 600  # seconds; an API server grants no less


class Validity(NamedTuple):
    subject: str
    start: datetime
    end: datetime

    @property
    def seconds(self) -> float:
        return (self.end - self.start).total_seconds()


class _Claims(BaseModel):
    sub: str
    iat: AwareDatetime
    exp: AwareDatetime


def validity_of(connection: Connection) -> Validity | None:
    """None for a credential that does not end, or does not say when. It may read files."""
    with suppress(ValueError, IndexError, OSError):
        if certificate := _content(connection.certificate):
            leaf = x509.load_pem_x509_certificate(certificate)
            subject = leaf.subject.rfc4514_string()
            return Validity(subject, leaf.not_valid_before_utc, leaf.not_valid_after_utc)
        payload = _content(connection.token).split(b".")[1]
        claims = _Claims.model_validate_json(base64.urlsafe_b64decode(payload + b"=="))
        return Validity(claims.sub, claims.iat, claims.exp)
    return None


def _content(material: Material) -> bytes:
    return material.read_bytes() if isinstance(material, Path) else material or b""

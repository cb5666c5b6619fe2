"""Resource quantities, spelt as Kubernetes spells them after reading: `0.5` becomes `500m`."""

import math
import re
from fractions import Fraction

_QUANTITY = re.compile(
    r"([+-]?)(\d{0,64})(?:\.(\d{0,64}))?([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d{1,3}|)", re.ASCII
)
_DECIMAL = dict(zip([*"num", "", *"kMGTPE"], range(-9, 19, 3), strict=True))
_BINARY = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")
_SUFFIXES = {exponent: suffix for suffix, exponent in _DECIMAL.items()}
_NANO = 10**9


def canonical_quantity(text: str) -> str:
    """Raises `ValueError` if it is no quantity."""
    if not text or not (found := _QUANTITY.fullmatch(text)):
        raise ValueError("not a quantity")
    sign, whole, fraction, suffix = found.groups("")
    digits = (whole.lstrip("0") or "0") + fraction
    number, sign = Fraction(int(digits), 10 ** len(fraction)), sign.strip("+")
    if suffix.endswith("i"):
        power = _BINARY.index(suffix)
        if not fraction and int(digits) % 8 and len(digits) <= 14 - 3 * power:
            return text  # Kubernetes keeps a spelling that looks canonical at a glance
        return _binary(sign, min(number * 1024**power, Fraction(2**63 - 1)))
    exponent = _DECIMAL[suffix] if suffix in _DECIMAL else int(suffix[1:])
    scale = exponent - len(fraction)
    plain = len(digits) <= 18 and digits[0] != "0" and not digits.endswith("000")
    if plain and scale >= -9 and scale % 3 == 0:
        return text
    return _decimal(sign, number * Fraction(10) ** exponent, scientific=suffix not in _DECIMAL)


def _binary(sign: str, number: Fraction) -> str:
    amount, nanos = divmod(math.ceil(number * _NANO), _NANO)
    if nanos or amount < 1024:
        return _decimal(sign, number, scientific=False)
    power = 0
    while amount % 1024 == 0:
        amount, power = amount // 1024, power + 1
    return f"{sign}{amount}{_BINARY[power]}"


def _decimal(sign: str, number: Fraction, scientific: bool) -> str:
    amount, exponent = math.ceil(number * _NANO), -9
    if not amount:
        return "0"
    while amount % 1000 == 0:
        amount, exponent = amount // 1000, exponent + 3
    # Past the last suffix Kubernetes writes none, so `1000E` becomes `1`.
    suffix = f"e{exponent}" if scientific and exponent else _SUFFIXES.get(exponent, "")
    return f"{sign}{amount}{suffix}"

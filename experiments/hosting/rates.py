"""Limits on how often somebody may ask, counted in each web process."""

import ipaddress
import time
from collections import OrderedDict
from collections.abc import Hashable
from functools import lru_cache

REMEMBERED = 50_000


class Allowance:
    """A token bucket for each key: `burst` at once, and `per_s` from then on. For one thread."""

    def __init__(self, burst: int, per_s: float) -> None:
        self.burst, self.per_s = burst, per_s
        self._left: OrderedDict[Hashable, tuple[float, float]] = OrderedDict()

    def take(self, key: Hashable) -> bool:
        now = time.monotonic()
        left, then = self._left.pop(key, (self.burst, now))
        left = min(self.burst, left + (now - then) * self.per_s)
        self._left[key] = (left - (left >= 1), now)
        if len(self._left) > REMEMBERED:
            self._left.popitem(last=False)
        return left >= 1


@lru_cache(maxsize=4096)
def network_of(address: str) -> str:
    """One household has a whole /64 of IPv6. Empty for this machine, which may be a proxy that names nobody."""
    try:
        parsed = ipaddress.ip_address(address)
    except ValueError:
        return address
    parsed = getattr(parsed, "ipv4_mapped", None) or parsed
    if parsed.is_loopback:
        return ""
    return str(parsed if parsed.version == 4 else ipaddress.IPv6Address(int(parsed) >> 64 << 64))

"""How often participants may ask. Those at work are counted by session, so that a shared address costs them nothing."""

from starlette.requests import Request

from experiments.hosting.rates import Allowance, network_of
from experiments.studies.participation.tokens import Bearer

# Each is how many at once, and how many a second from then on.
REQUESTS_OF_A_SESSION = (5000, 50)
ARRIVALS_OF_AN_ADDRESS = (10_000, 200)
NEWCOMERS_OF_AN_ADDRESS = (2500, 0.5)


class TooOften(Exception):
    pass


class Limits:
    def __init__(self) -> None:
        self._sessions, self._arrivals = Allowance(*REQUESTS_OF_A_SESSION), Allowance(*ARRIVALS_OF_AN_ADDRESS)
        self._newcomers = Allowance(*NEWCOMERS_OF_AN_ADDRESS)

    def of_session(self, bearer: Bearer) -> Bearer:
        if not self._sessions.take(bearer):
            raise TooOften("this session sends too many requests")
        return bearer

    def of_address(self, request: Request) -> str:
        network = network_of(request.client.host if request.client else "")
        if not self._arrivals.take(network):
            raise TooOften("too many arrivals from this address")
        return network

    def of_newcomers(self, network: str) -> None:
        """A proxy that names nobody would make all the world one address, so this machine is not counted."""
        if network and not self._newcomers.take(network):
            raise TooOften("too many new participants from this address")

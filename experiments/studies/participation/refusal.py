class Refusal(Exception):
    """A request that can never succeed, so that the browser should not repeat it."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status
        self.reason = reason

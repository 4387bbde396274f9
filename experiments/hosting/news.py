"""Telling every web process, over the channel layer, that there is something new to read.

News only hurries a reading that would come anyway. So nothing is missed without Redis, or when it fails.
"""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from asgiref.sync import async_to_sync
from channels.layers import get_channel_layer

GROUP = "news"
# A Redis that restarts forgets its groups.
JOIN_AGAIN_S = 5
logger = logging.getLogger(__name__)
_sender = ThreadPoolExecutor(1, "news")
_unsent: set[tuple[str, int]] = set()


def announce(kind: str, pk: int) -> None:
    if (layer := get_channel_layer()) and (kind, pk) not in _unsent:
        _unsent.add((kind, pk))

        def send() -> None:
            _unsent.discard((kind, pk))
            async_to_sync(layer.group_send)(GROUP, {"type": "news", "kind": kind, "pk": pk})

        _sender.submit(send)


async def listen(hear: Callable[[str, int], None]) -> None:
    if not (layer := get_channel_layer()):
        return
    channel = await layer.new_channel()
    while True:
        try:
            await layer.group_add(GROUP, channel)
            with suppress(TimeoutError):
                async with asyncio.timeout(JOIN_AGAIN_S):
                    while news := await layer.receive(channel):
                        hear(news["kind"], news["pk"])
        except Exception as error:  # redis and the layer raise several kinds
            logger.info("The channel layer is unreachable: %s", error)
            await asyncio.sleep(JOIN_AGAIN_S)

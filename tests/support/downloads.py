import asyncio


def downloaded(response):
    """The whole of a streamed download, checked against its stated length."""

    async def read():
        return b"".join([chunk async for chunk in response.streaming_content])

    content = asyncio.run(read())
    assert len(content) == int(response["Content-Length"])
    return content

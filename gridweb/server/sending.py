"""Sends an answer as it is written. Twisted would wait for two more turns of the loop, and for the other threads."""

import asyncio
from collections.abc import Callable, Iterable
from typing import Any

from twisted.protocols.tls import BufferingTLSTransport, TLSMemoryBIOFactory


def make_prompt(port: Any) -> None:
    """Its connections try their socket first, and keep only what that does not take."""

    class Prompt(port.transport):  # type: ignore[misc]
        def write(self, data: bytes) -> None:
            if self.connected and not (self.disconnecting or self.dataBuffer or self._tempDataLen):
                sent = self.writeSomeData(data)
                data = data if isinstance(sent, Exception) else data[sent:]  # the reactor meets that again
            super().write(data)

        def writeSequence(self, pieces: Iterable[bytes]) -> None:  # noqa: N802
            self.write(b"".join(pieces))

    port.transport = Prompt


class NextTurn:
    """For TLS to gather small writes by. The reactor's own timers cost more than the writes."""

    def callLater(self, _delay: float, action: Callable[[], None]) -> asyncio.Handle:  # noqa: N802
        return asyncio.get_running_loop().call_soon(action)


def with_tls(context: Any, plain: Any) -> TLSMemoryBIOFactory:
    return TLSMemoryBIOFactory(context, False, plain, NextTurn())  # type: ignore[arg-type]


def flush(transport: object) -> None:
    if isinstance(transport, BufferingTLSTransport):
        transport._aggregator.flush()

"""Stands between one node and the servers for a while, and drops, repeats and reorders the agent's messages.

The servers' addresses are added to that node's own loopback, so the agent needs no setting.
"""

import asyncio
import ctypes
import socket
import ssl
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from faults.cluster import host_pid, run
from gridweb_agent import http11, wire
from gridweb_agent.connection import Endpoint
from gridweb_agent.errors import Unreachable

CLONE_NEWNET = 0x40000000
ACTS = {"passed": 5, "dropped": 1, "answers dropped": 1, "repeated": 1, "delayed": 2}


def listen_on(node, address):
    def listen():  # on a thread that is thrown away, since it stays in that network
        with Path(f"/proc/{host_pid(node)}/ns/net").open() as network:
            assert ctypes.CDLL(None).setns(network.fileno(), CLONE_NEWNET) == 0
        return socket.create_server(address)

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(listen).result()


class Garbler:
    """`servers` has the file with each server's certificate and key, by (host, port)."""

    def __init__(self, node, servers, authority):
        self.tally = Counter()
        self._node, self._servers = node, servers
        self._trust = ssl.create_default_context(cafile=authority)
        self._old = deque(maxlen=30)  # reports, which come again after later ones, even from an agent long dead

    def forget(self):
        """No message outlasts a reboot of its sender."""
        self._old.clear()

    def garble(self, seconds, choose):
        addresses = {socket.gethostbyname(host) for host, _ in self._servers}
        for address in addresses:
            run("on", self._node, "ip", "address", "add", f"{address}/32", "dev", "lo")
        try:
            asyncio.run(self._serve(seconds, choose))
        finally:
            for address in addresses:
                run("on", self._node, "ip", "address", "del", f"{address}/32", "dev", "lo")

    async def _serve(self, seconds, choose):
        self._choose, self._extra = choose, []
        listeners = [await self._listen(*place, file) for place, file in self._servers.items()]
        await asyncio.sleep(seconds)
        for listener in listeners:
            listener.close()

    async def _listen(self, host, port, file):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(file)
        server = Endpoint(f"https://{host}:{port}", self._trust)

        async def converse(reader, writer):
            with suppress(*http11.BROKEN, Unreachable, asyncio.CancelledError):
                while reply := await self._pass_on(server, reader):
                    writer.write(http11.message(f"HTTP/1.1 {reply.status} X", {}, reply.body))
            writer.transport.abort()

        return await asyncio.start_server(
            converse, sock=listen_on(self._node, (socket.gethostbyname(host), port)), ssl=tls
        )

    async def _pass_on(self, server, reader):
        head = await http11.read_head(reader)
        body = await reader.readexactly(int(head.headers.pop("content-length")))
        headers = {name: value for name, value in head.headers.items() if name not in ("host", "content-type")}
        message, (act,) = (*head.words[:2], body, headers), self._choose.choices(list(ACTS), list(ACTS.values()))
        is_report = head.words[1] == wire.REPORTS_PATH
        self.tally[act] += 1
        if is_report and (act == "delayed" or b'"holding"' in body):
            self._old.append(message)
        if act in ("dropped", "delayed"):
            return None
        if act == "repeated":
            self._send_unasked(server, message)
        reply = await server.request(*message)
        if is_report and self._old and self._choose.random() < 0.5:
            self.tally["delivered late"] += 1
            self._send_unasked(server, self._choose.choice(self._old))
        return None if act == "answers dropped" else reply

    def _send_unasked(self, server, message):
        async def send():
            with suppress(Unreachable):
                await server.request(*message)

        self._extra.append(asyncio.create_task(send()))

"""The program's side of one call: its arguments and its memory. stand_in.c is the other end of this protocol."""

import enum
import os
import socket
import struct
from pathlib import Path
from typing import Any

_CALL = struct.Struct("<96s Q Q Q Q 128s")
_REQUEST = struct.Struct("<Q Q Q")
_WORD = struct.Struct("<Q")
_CREDENTIALS = struct.Struct("i I I")


class _Request(enum.IntEnum):
    READ, WRITE, MEASURE, MAP, UNMAP, RETURN, EXIT = range(7)


class Caller:
    """A thread that waits in the stand-in's function `name`. If it has died, a method raises `ConnectionError`.

    `arguments` has 16 words. `started` is the same for all calls of one program and its forks, and `functions` is the
    address of the stand-in's table of functions. What is put in `printed` goes to the program's standard output,
    and `kernel` is for the name of the kernel that the call is about.
    """

    def __init__(self, link: socket.socket) -> None:
        self._link, self.printed, self.kernel = link, "", ""
        self.pid, user, _ = _CREDENTIALS.unpack(
            link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
        )
        # An abstract socket has no permissions.
        if user != os.geteuid():
            raise ConnectionRefusedError
        name, self.started, self.thread, self._return_address, self.functions, self.arguments = _CALL.unpack(
            self._receive(_CALL.size)
        )
        self.name: str = name.rstrip(b"\0").decode()

    def _receive(self, size: int) -> bytearray:
        data = bytearray(size)
        rest = memoryview(data)
        while rest:
            if not (received := self._link.recv_into(rest)):
                raise ConnectionResetError
            rest = rest[received:]
        return data

    def _ask(self, request: _Request, value: int, size: int = 0, data: bytes = b"") -> None:
        self._link.sendall(_REQUEST.pack(request, value, size) + data)

    def read(self, address: int, size: int) -> bytes:
        self._ask(_Request.READ, address, size)
        return bytes(self._receive(size))

    def unpack(self, address: int, layout: str) -> tuple[Any, ...]:
        """The values at an address. `layout` is a format of the struct module, without implicit padding."""
        return struct.unpack(f"<{layout}", self.read(address, struct.calcsize(f"<{layout}")))

    def string(self, address: int) -> str:
        self._ask(_Request.MEASURE, address)
        return os.fsdecode(self.read(address, *_WORD.unpack(self._receive(_WORD.size))))

    def write(self, address: int, data: bytes) -> None:
        self._ask(_Request.WRITE, address, len(data), data)

    def map(self, file: int, address: int, size: int) -> bool:
        """Map a file of shared memory into the program. Says whether the address was free there."""
        self._ask(_Request.MAP, address, size)
        socket.send_fds(self._link, [b"\0"], [file])
        return self._receive(_WORD.size) == _WORD.pack(address)

    def unmap(self, address: int, size: int) -> None:
        self._ask(_Request.UNMAP, address, size)

    def answer(self, result: int | None) -> None:
        """Let the call return a result. With None, the program exits."""
        text = self.printed.encode()
        self._ask(_Request.EXIT if result is None else _Request.RETURN, result or 0, len(text), text)
        # It hangs up in good order only if it could store all that was written.
        self._link.recv(1)

    @property
    def file(self) -> str:
        """The executable or the library that made the call."""
        try:
            mappings = os.fsdecode(Path(f"/proc/{self.pid}/maps").read_bytes()).splitlines()
        except OSError:
            mappings = []
        for addresses, *columns in (line.split(maxsplit=5) for line in mappings):
            start, end = (int(each, 16) for each in addresses.split("-"))
            if start <= self._return_address < end:
                return columns[-1]
        return "<program>"

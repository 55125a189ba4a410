"""Listening on this machine alone."""

import socket

from taskbound_store.errors import InputError

LOOPBACK = "127.0.0.1"


def listen(port: int = 0) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise InputError(f"cannot listen on port {port} ({error.strerror}); choose another --port") from None

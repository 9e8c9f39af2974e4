"""Tells systemd how the service is doing. See sd_notify(3)."""

import os
import socket


def notify(message: str) -> None:
    """Does nothing when systemd is not listening."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            abstract = address.startswith("@")
            channel.sendto(message.encode(), "\0" + address[1:] if abstract else address)

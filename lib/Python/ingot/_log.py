"""Passes on what the native code has logged."""

import logging

from . import _native

logger = logging.getLogger("ingot")


def forward_warnings() -> None:
    for message in _native.take_warnings():
        logger.warning("%s", message)

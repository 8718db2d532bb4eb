"""A pydicom plugin for the lossless JPEGs of clinical archives, which Pillow cannot decode."""

from collections.abc import Callable
from typing import Any

import imagecodecs
from pydicom import uid
from pydicom.pixels.decoders.base import DecodeRunner, get_decoder

_CODECS: dict[str, Callable[[bytes], Any]] = {
    uid.JPEGLossless: imagecodecs.jpeg_decode,
    uid.JPEGLosslessSV1: imagecodecs.jpeg_decode,
    uid.JPEGLSLossless: imagecodecs.jpegls_decode,
    uid.JPEGLSNearLossless: imagecodecs.jpegls_decode,
}


def can_decode(syntax: uid.UID) -> bool:
    try:
        return get_decoder(syntax).is_available
    except NotImplementedError:
        return False


def is_available(syntax: str) -> bool:
    """pydicom asks this of every plugin."""
    return syntax in _CODECS


def decode_frame(encoded: bytes, runner: DecodeRunner) -> bytearray:
    values = _CODECS[runner.transfer_syntax](encoded)
    runner.set_option("planar_configuration", 0)
    runner.set_option("bits_allocated", 8 * values.itemsize)
    return bytearray(values.data)


for _syntax in _CODECS:
    get_decoder(_syntax).add_plugin("pathwood", (__name__, decode_frame.__name__))

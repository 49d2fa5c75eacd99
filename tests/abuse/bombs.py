"""Bodies that unpack to far more than they weigh."""
import ctypes
import functools
import gzip

UNPACKED = 64 << 20


def brotli(data):
    """With the largest window, 16 MiB."""
    output, size = ctypes.create_string_buffer(1 << 20), ctypes.c_size_t(1 << 20)
    assert ctypes.CDLL("libbrotlienc.so.1").BrotliEncoderCompress(
        5, 24, 0, ctypes.c_size_t(len(data)), data, ctypes.byref(size), output)
    return output.raw[:size.value]


def zstd_run(length):
    """A frame with a window of 32 MiB, of blocks that each repeat one byte 128 Ki times."""
    block = 128 << 10
    return b"\x28\xb5\x2f\xfd\x00\x78" + b"".join(
        (block << 3 | 2 | (start + block == length)).to_bytes(3, "little") + b"x" for start in range(0, length, block))


@functools.cache
def bombs():
    """By name: the Content-Encoding and the body."""
    member = gzip.compress(b"x" * UNPACKED)
    return {
        "gzip": ("gzip", member),
        "br": ("br", brotli(b"x" * UNPACKED)),
        "zstd": ("zstd", zstd_run(UNPACKED * 16)),
        "nested": ("gzip, gzip, br", brotli(gzip.compress(member * 64))),
    }

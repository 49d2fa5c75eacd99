"""Awkward but ordinary payloads, written by a model, with made-up secrets.

What is ‹marked so› must show nowhere, and what is «marked so» must stay. `§` is short for a marked random secret.
A line is a path if it begins with `/`, a header if with `X-`, and else a body, in which `⏎` breaks a line.
"""
from pathlib import Path

RANDOM = "Zq9SeKrEt77x"
JWT = f"eyJhbGciOiJIUzI1NiJ9.‹eyJzdWIiOiIxMjMifQ›.‹{RANDOM}wRJSMeKKF2QT4fwpMeJf36POk6yJV›"
KEY = "‹MIIEvQIBADANBgkqhkiG9w0BAQEFAASC›"

SECRET = Path(__file__).with_name("payloads_secret.txt").read_text("utf-8")
READABLE = Path(__file__).with_name("payloads_readable.txt").read_text("utf-8")

# Commands with their replies. A list is an array, a dict a map, and `+`, `-` or `:` begins what is no string.
REDIS = [
    [(["hset", "«user:1»", "password", "‹let me in›", "colour", "«teal»"], ":«2»")],
    [(["HMSET", "user:1", "bio", "«my password»", "city", "«Oslo»", "api_key", "‹letmein›"], "+«OK»")],
    [(["SETEX", "«access_token»", "«60»", "‹letmein›"], "+«OK»")],
    [(["SET", "user:7:token", "‹let me in›", "«EX", "60»"], "+«OK»")],
    [(["SET", "session:§", "‹kim›", "«EX", "60»"], "+OK")],
    [(["MSET", "token", "‹letmein›", "colour", "«teal»"], "+OK")],
    [(["SET", "cache:7", '{"value": "‹letmein›", "name": "password"}', "«NX»"], "+OK")],
    [(["SET", "last", "JWT"], "+OK")],
    [(["SADD", "refresh_tokens", "‹letmein›", "‹opensesame›"], ":«2»")],
    [(["XADD", "logins", "*", "user", "«kim»", "password", "‹letmein›"], "1-0")],
    [(["EVAL", "return redis.call('set', KEYS[1], ARGV[1])", "1", "api_key", "‹letmein›"], "+«OK»")],
    [(["JSON.SET", "user:1", "$.password", '"‹letmein›"'], "+OK")],
    [(["get", "access_token"], "‹letmein›")],
    [(["GET", "otp:4711"], "‹918273›")],
    [(["GET", "reset_token_§"], "‹kim›")],
    [(["HGET", "user:1", "password"], "‹letmein›")],
    [(["HGETALL", "user:1"], ["name", "«kim»", "password", "‹let, me]›, ‹in now›", "colour", "«teal»"])],
    [(["HGETALL", "user:1"], {"password": "‹let, me: in›", "colour": "«teal»"})],
    [(["HGETALL", "session:7"], ["«user»", "‹kim›"])],
    [(["HSCAN", "user:1", "0"], ["0", ["password", "‹letmein›", "colour", "«teal»"]])],
    [(["MGET", "size", "token", "colour"], ["«x, large»", "‹letmein›", "«teal»"])],
    [(["HMGET", "user:1", "name", "nothing", "password"], ["«kim»", None, "‹letmein›"])],
    [(["XRANGE", "logins", "-", "+"], [["1-0", ["user", "«kim»", "password", "‹letmein›"]]])],
    [(["CONFIG", "GET", "*"], {"requirepass": "‹letmein›"})],
    [(["MULTI"], "+OK"), (["GET", "colour"], "+QUEUED"), (["GET", "token"], "+QUEUED"), (["HGETALL", "u"], "+QUEUED"),
     (["EXEC"], ["«teal»", "‹letmein›", ["password", "‹opensesame›", "city", "«Oslo»"]])],
    [(["GET", "token"], "+QUEUED"), (["EXEC"], ["‹letmein›", "‹opensesame›"])],
    [(["SET", "token", "‹letmein›"], "-«OOM command not allowed when used memory > 'maxmemory'»")],
    [(["TTL", "token"], ":«3600»"), (["KEYS", "*token"], ["a_token", "«colour»"]), (["DEL", "token", "«size»"], ":1")],
    [(["HGETALL", "form"], ["kind", "password", "«colour»", "«teal»"])],
]

MEMCACHED = [
    ("get session:§⏎", "VALUE session:§ 0 7⏎‹letmein›⏎END⏎"),
    ("set reset_token_§ «0 60 7»⏎‹letmein›⏎", "«STORED»⏎"),
    ("get JWT «colour»⏎", "«END»⏎"),
    ("get «password»⏎", "VALUE password 0 7⏎‹letmein›⏎END⏎"),
    ("delete sess:§⏎", "«NOT_FOUND»⏎"),
]

import functools
import inspect
import json
import zlib


def checked(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        inspect.signature(function).bind(*arguments)
        return function(*arguments)

    return wrapper


def spring(length):
    return 0.5 * (length - 1) ** 2


def charge_of(name, charges):
    return charges.get(name, 0)


def compress(values):
    return len(zlib.compress(values.round(2).tobytes(), 1))


def metadata(species):
    return len(json.dumps(species))

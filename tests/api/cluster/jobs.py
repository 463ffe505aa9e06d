"""Jobs that show where and how they ran. Workers import them by name."""

import os
import time
import warnings
from uuid import uuid4

from rxlucid.core.errors import InputError


class Nap:
    def __init__(self):
        self.copy = None

    def __call__(self, seconds):
        self.copy = self.copy or uuid4()
        time.sleep(seconds)
        return seconds, os.getpid(), self.copy


def fussy(text):
    if text.startswith("bad"):
        raise InputError(f"{text!r} is wrong", file="a.jsonl", line=7, fix="Mend it.")
    if text.startswith("odd"):
        warnings.warn(f"{text!r} is odd", stacklevel=1)
    return text if text.islower() else int(text)

"""Stands in for a decoder that takes its process down. A worker imports it from here."""

import os

from model_export.validation.workers import Done


def crash(task):
    return os._exit(1) if task.entry.name == "bad" else Done()

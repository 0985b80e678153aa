"""A subject is a kind of question that rules answer. Each public module here has one, `SUBJECT`.

A rule's METADATA names its subject: the module's name, with dashes.
"""

from functools import cache
from importlib import import_module

from auditor.errors import IncompleteError
from auditor.rules.catalog import CUSTOM_PREFIX, Rule
from auditor.subjects._base import Alike, Ask, Mirror, Scan, Subject

__all__ = ["Alike", "Ask", "Mirror", "Scan", "Subject", "subject_of"]


def subject_of(rule: Rule) -> Subject:
    custom = "custom_" if rule.name.startswith(CUSTOM_PREFIX) else ""
    try:
        return _load(custom + rule.subject.replace("-", "_"))
    except ModuleNotFoundError:
        raise IncompleteError(f"{rule.module.path}: there is no subject {rule.subject}") from None


@cache
def _load(module: str) -> Subject:
    subject: Subject = import_module(f"{__name__}.{module}").SUBJECT
    return subject

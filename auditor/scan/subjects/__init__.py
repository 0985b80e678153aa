"""A subject is a kind of question that rules answer. A rule's METADATA names its subject."""

from auditor.policy.rules.catalog import Rule
from auditor.scan.subjects import (
    admission,
    agents,
    custom,
    exemption,
    holder,
    nodes,
    pods,
    pools,
    syntax,
    templates,
)
from auditor.scan.subjects.subject import Subject
from auditor.util.errors import IncompleteError

_MODULES = admission, agents, exemption, holder, nodes, pods, pools, syntax, templates
SUBJECTS = {subject.name: subject for module in _MODULES for subject in module.SUBJECTS}
_FOR_CUSTOM_RULES = {subject.name: subject for subject in custom.SUBJECTS}


def subject_of(rule: Rule) -> Subject:
    known = _FOR_CUSTOM_RULES if rule.is_custom else SUBJECTS
    if rule.subject not in known:
        raise IncompleteError(f"{rule.module.path}: there is no subject {rule.subject}")
    return known[rule.subject]

"""The parts of a draft, each with what its reader should check."""

from collections.abc import Iterable
from dataclasses import dataclass

from auditor.policy.config.model import Pool
from auditor.policy.config.schema import Approval, Exemption


@dataclass(frozen=True)
class Item:
    """An inferred entry of a list. It cannot be written without a REVIEW mark that says why."""

    text: str
    why: str


@dataclass(frozen=True)
class DraftedPool:
    pool: Pool
    grants: list[Item]  # its service accounts if it has any, and else its namespaces
    remarks: list[str]


@dataclass(frozen=True)
class DraftedExemption:
    exemption: Exemption
    why: str


@dataclass(frozen=True)
class DraftedApproval:
    approval: Approval
    why: str


def every(texts: Iterable[str]) -> str:
    """None is left out: the one cut off could be the intruder."""
    return ", ".join(sorted(set(texts)))

"""Violations that an exemption would cover, were it not for an image."""

from collections.abc import Sequence

from auditor.inventory.kinds import Target
from auditor.inventory.kinds.images import UNSEEN
from auditor.inventory.kinds.pod import Pod
from auditor.policy.config.exemptions import Exemptions, Lapse
from auditor.policy.engines.base import Remedy, Violation
from auditor.policy.rules.names import ENTRY_RULES, TOLERATION_RULE
from auditor.scan.subjects.situation import Occurrence
from auditor.util.words import printable, some


def lapse_of(
    rule: str, violation: Violation, target: Target, exemptions: Exemptions
) -> Lapse | None:
    if not isinstance(target, Pod):
        return None
    # An exemption from either entry rule lets an accepted blanket toleration in.
    uninvited = violation.remedy == Remedy(keep_out=True) and rule == TOLERATION_RULE
    return exemptions.lapse(ENTRY_RULES if uninvited else (rule,), violation.pool, target)


def unlisted_images(occurrences: Sequence[Occurrence]) -> list[str]:
    return sorted(
        {
            image
            for occurrence in occurrences
            if occurrence.lapse
            for image in occurrence.lapse.images
        }
    )


def lapse_sentences(occurrences: Sequence[Occurrence]) -> list[str]:
    images = unlisted_images(occurrences)
    sentences = []
    if seen := [printable(image) for image in images if image != UNSEEN]:
        noun = "images" if len(seen) > 1 else "image"
        sentences.append(f"An exemption names this workload, but not its {noun} {some(seen)}.")
    if UNSEEN in images:
        sentences.append(
            "An exemption names this workload for certain images only, and the input does not show "
            "all of its images."
        )
    return sentences

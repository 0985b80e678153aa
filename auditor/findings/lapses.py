"""Violations that an exemption would cover, were it not for an image."""

from collections.abc import Sequence

from auditor.config.exemptions import ENTRY_RULES, Exemptions, Lapse
from auditor.findings.occurrences import Occurrence
from auditor.kinds.images import UNSEEN
from auditor.text.words import printable, some


def lapse_of(occurrence: Occurrence, exemptions: Exemptions) -> Lapse | None:
    if occurrence.exemption or not occurrence.pods:
        return None
    rule, remedy = occurrence.rule, occurrence.remedy
    # An exemption from either rule lets an accepted blanket toleration in.
    uninvited = rule == "unauthorized-toleration" and not remedy.drop_tolerations
    rules = ENTRY_RULES if uninvited and remedy.keep_out else (rule,)
    return exemptions.lapse(rules, occurrence.violation.pool, occurrence.pods[0])


def unlisted_images(occurrences: Sequence[Occurrence]) -> list[str]:
    return sorted({image for each in occurrences if each.lapse for image in each.lapse.images})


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

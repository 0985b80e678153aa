"""The fix for a workload whose exemption does not list one of its images.

It is advice only. Removing an agent's tolerations would take it off its nodes, and under
enforcement a deleted pod does not come back while its template or a webhook supplies that image.
"""

from collections.abc import Iterator, Sequence

from auditor.advise.fixes.edits import Advice
from auditor.inventory.kinds.images import UNSEEN
from auditor.policy.config.model import Config
from auditor.scan.findings.lapses import unlisted_images
from auditor.scan.subjects.situation import Occurrence
from auditor.util.words import some


def review_images(occurrences: Sequence[Occurrence], config: Config) -> Iterator[Advice]:
    lapsed = [occurrence for occurrence in occurrences if occurrence.lapse]
    indexes = sorted(
        {index for occurrence in lapsed if occurrence.lapse for index in occurrence.lapse.indexes}
    )
    entries = " or ".join(f"{config.path_of_exemption(index)}.images" for index in indexes)
    images = unlisted_images(lapsed)
    if seen := [image for image in images if image != UNSEEN]:
        yield Advice(
            f"Review {some(seen)}. Add what belongs here to {entries} in the config, and replace "
            "the rest with a listed image."
        )
    if UNSEEN in images:
        yield Advice(
            f"Scan the cluster or the rendered workloads, where {entries} can be checked against "
            "every container."
        )
    if any(pod.images.ephemeral for occurrence in lapsed for pod in occurrence.pods):
        yield Advice("An ephemeral container cannot be removed. It goes when its pod is deleted.")

"""taint-auditor admission"""

import re
from itertools import permutations
from typing import Annotated

from typer import Option

from auditor import clock
from auditor.admission.render import mutating, validating
from auditor.cli import options
from auditor.cli.streams import say
from auditor.cli.terminal import emit
from auditor.config.load import load_config
from auditor.errors import InputError
from auditor.text import yamlout


def admission(
    config: options.ConfigPath = None,
    enforce: Annotated[
        bool, Option("--enforce", help="Deny violations. By default they warn and are audited.")
    ] = False,
    mutate: Annotated[
        bool,
        Option("--mutate", help="Also add pools' tolerations to pods, and taints to new nodes."),
    ] = False,
    kube_version: Annotated[
        str,
        Option(
            metavar="X.Y", help="The cluster's version, which picks the API version for --mutate."
        ),
    ] = "1.34",
) -> None:
    """Print admission policies that mirror the rules.

    Install them with: taint-auditor admission | kubectl apply -f -
    """
    version = re.fullmatch(r"v?1\.(\d{1,3})([.+-].*)?", kube_version)
    if not version or int(version[1]) < 30:
        raise InputError(f"--kube-version {kube_version}: expected 1.30 or newer, as in 1.34")
    loaded, today = load_config(config), clock.now().date()
    objects = validating(loaded, today, enforce=enforce)
    if mutate:
        objects += mutating(loaded, today, int(version[1]))
    emit(yamlout.stream(objects))

    if enforce:
        say(
            "warning: enforcing can cause an outage. An existing violator, such as a network agent "
            "outside kube-system, can no longer replace its pods. Run `taint-auditor scan`, and "
            "first fix or exempt each finding marked [E]."
        )
    if mutate and int(version[1]) < 36:
        say(
            f"note: these mutating policies are for Kubernetes 1.{version[1]}, with the "
            "MutatingAdmissionPolicy gate on (see --kube-version)."
        )
    for one, other in permutations(loaded.pools, 2):
        if set(other.taints) <= set(one.taints) and one.audience() != other.audience():
            say(
                f"warning: whatever tolerates pool {one.name} also tolerates pool {other.name}, so "
                f"its pods must be authorized for both. Give {other.name} a taint of its own."
            )

"""taint-auditor admission"""

import re
from itertools import permutations
from pathlib import Path
from typing import Annotated

from typer import Option

from auditor.admission.install import prune_flags
from auditor.admission.limits import check_limits
from auditor.admission.render import mutating, mutating_version, validating
from auditor.cli import options
from auditor.cli.streams import say
from auditor.cli.terminal import emit
from auditor.policy.config.clusters import UNNAMED
from auditor.policy.config.load import DEFAULT_PATH, config_file, load_config
from auditor.policy.config.model import DEFAULT_POOL, Config
from auditor.util import clock, yamlout
from auditor.util.errors import InputError
from auditor.util.words import some


def _config(path: Path | None, cluster: str | None) -> Config:
    """Each of these would otherwise take something out of the policies without a word."""
    if not config_file(path):
        raise InputError(
            f"there is no {DEFAULT_PATH} here: give --config, or run `taint-auditor init`. For the "
            f"built-in pool, {DEFAULT_POOL.name}, give a config of just `version: 1`"
        )
    config = load_config(path, None, cluster or UNNAMED)
    if config.scope and not cluster:
        raise InputError("the config has `clusters`: give --cluster-name")
    if config.scope and config.scope.other_pools and not config.pools:
        raise InputError(f"--cluster-name {cluster}: no pool of the config is for that cluster")
    today = max(clock.now(), clock.system()).date()
    if expired := [e for e in config.exemptions if e.expired(today)]:
        names = some((f"{entry.target} (after {entry.expires})" for entry in expired), 20)
        raise InputError(
            f"an exemption has expired: {names}. Renew it. Or remove it, and run `taint-auditor "
            "scan --fail-on blocked` to see whom the policies would then refuse. `kubectl delete "
            "validatingadmissionpolicybindings --selector=taint-auditor/managed=true` stops every "
            "refusal at once"
        )
    return config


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
            metavar="X.Y", help="The cluster's version, which picks the API of mutating policies."
        ),
    ] = "1.34",
    cluster_name: Annotated[
        str | None, Option(metavar="NAME", help="Needed if the config has `clusters`.")
    ] = None,
) -> None:
    """Print admission policies that enforce the rules.

    Install them with: taint-auditor admission --config taint-auditor.yaml | kubectl apply -f -
    """
    version = re.fullmatch(r"v?1\.(\d{1,3})([.+-].*)?", kube_version)
    if not version or int(version[1]) < 30:
        raise InputError(f"--kube-version {kube_version}: expected 1.30 or newer, as in 1.34")
    loaded = _config(config, cluster_name)
    objects = validating(loaded, enforce=enforce)
    api, marked = mutating_version(int(version[1])), loaded.admission.pinning == "marked"
    if (mutate or marked) and not api:
        raise InputError(
            f"{'--mutate' if mutate else 'pinning: marked'} needs Kubernetes 1.32 or newer"
        )
    # The marks come first, so that no pinned pod is refused while the rest is being applied.
    mutations = mutating(loaded, api or "", "mark")
    mutations += mutating(loaded, api or "", "mutate") if mutate else []
    check_limits(objects := mutations + objects)
    emit(yamlout.stream(objects))

    if loaded.scope and (others := [pool.name for pool in loaded.scope.other_pools]):
        say(f"note: these leave out {some(others, 10)}, which the config gives to other clusters.")
    if enforce:
        say(
            "warning: enforcing can cause an outage. An existing violator, such as a network agent "
            "outside kube-system, can no longer replace its pods. Run `taint-auditor scan`, and "
            "first fix or exempt each finding marked [E]."
        )
    if mutations:
        gate = ", with the MutatingAdmissionPolicy gate on" if api != "v1" else ""
        say(
            f"note: the mutating policies are for Kubernetes 1.{version[1]}{gate} (see "
            f"--kube-version). Apply them with: kubectl apply -f - {' '.join(prune_flags(api))}"
        )
    for pool in loaded.pools if mutate else ():
        if pool.for_each and pool.confine and all(r.operator != "In" for r in pool.tenants):
            say(
                f"warning: {pool.name} would pin every pod that it authorizes, also for a tenant "
                "that has no nodes. `taint-auditor scan` names those in a note."
            )
    for one, other in permutations(loaded.pools, 2):
        if set(other.taints) <= set(one.taints) and one.audience() != other.audience():
            say(
                f"warning: whatever tolerates pool {one.name} also tolerates pool {other.name}, so "
                f"its pods must be authorized for both. Give {other.name} a taint of its own."
            )

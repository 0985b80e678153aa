# METADATA
# title: Own a node outside the pool on which a holder's account has a pod
package taint_auditor.routes.escape

import data.taint_auditor.needs
import data.taint_auditor.routes.run

# Whoever writes a pod there picks its privileges and its node.
ways contains {"needs": [need], "outcome": "run a privileged pod in"} if {
	input.podSecurity == "none"

	some need in to_run_a_pod
}

ways contains {"needs": [debug], "outcome": "add a privileged container to a pod in"} if {
	input.podSecurity == "none"
	input.target == "workloads"
	input.kind == ""

	debug := needs.on_any(needs.change, ["pods/ephemeralcontainers"])
}

# A RoleBinding is enough to change its own Namespace, and both subresources take labels too.
ways contains {"needs": [relabel, any_name(run_pod)], "outcome": "turn off Pod Security in"} if {
	input.podSecurity == "label"

	relabel := needs.on_target(needs.change, ["namespaces", "namespaces/status", "namespaces/finalize"])
	some run_pod in to_run_a_pod
}

# Pod Security does not look behind a claim, and a pod can have one made for it.
ways contains {"needs": [volume, any_name(run_pod)], "outcome": "mount a host path as a volume in"} if {
	input.podSecurity == "label"

	volume := needs.in_cluster(needs.on_any(["create"], ["persistentvolumes"]))
	some run_pod in to_run_a_pod
}

ways contains {"needs": [kubelet], "outcome": "run commands through the kubelet of"} if {
	input.target == "hosts"

	kubelet := needs.in_cluster(needs.on_target(["create", "get"], ["nodes/proxy"]))
}

ways contains {"needs": way.needs, "outcome": "enter the privileged pod"} if {
	input.target == "node-owning-pods"

	some way in array.concat(needs.into_pod, [{"needs": [needs.on_target(needs.change, ["pods"])]}])
}

# A pod's privileges cannot be changed once it is there.
to_run_a_pod contains needs.on_any(["create"], ["pods"]) if {
	some need in to_write
	"pods" in need.resources
}

to_run_a_pod contains object.union(need, {"resources": templates}) if {
	some need in to_write
	templates := [resource | some resource in need.resources; resource != "pods"]
	count(templates) > 0
}

# The target's names are those of the namespaces.
any_name(need) := object.remove(need, ["onTarget"])

to_write contains way.needs[0] if {
	some way in run.ways
	not way.only
}

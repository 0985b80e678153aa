# METADATA
# title: An unauthorized pod is on a pool's node
# description: Only authorized pods are on a pool's nodes.
# custom:
#   severity: critical
#   subject: pod-node-pool
#   reads: [node, pod, pool]
#   opaqueNames: true
#   claim: occupants
#   cause:
#     order: 10
#     counts: unauthorized workload
#     sentence: Its nodes run, or ran, {}
#     forManifests: nodeName would put {} on its nodes
#   controls: [pod-placement, sp800-190-4.3.4, pci-2.2.3, sc-7-21, sc-2, soc2-cc6.1]
package taint_auditor.rules.unauthorized_pod

import data.taint_auditor.lib

findings contains lib.finding(message, evidence, fix, {"pool": input.pool.name, "route": route}) if {
	input.pod.state != "rejected"
	lib.hosts_for(input.node, input.pool)
	not lib.authorized(input.pod, input.pool)

	message := sprintf("%s a node of pool %s without authorization. Route: %s.", [
		verbs[input.pod.state],
		input.pool.name,
		routes[route],
	])
	evidence := {"spec.nodeName"} | lib.paths(used)
	fix := {
		"taint": sort(lib.texts(missing)),
		"dropTolerations": lib.indexes(unwanted),
		"keepOut": count(unwanted) < count(used),
		"unpin": route == "direct",
		"recreate": route in {"direct", "untainted"},
	}
}

verbs := {"manifest": "Would run on", "running": "Runs on", "finished": "Ran on"}

routes := {
	"untainted": "node untainted",
	"blanket": "blanket toleration",
	"copied": "copied toleration",
	"injected": "injected toleration",
	"direct": "bound directly or older than the taint",
}

missing := lib.missing(input.node, input.pool.taints)

present contains taint if {
	some taint in input.pool.taints
	not taint in missing
}

used := lib.matching(input.pod, input.pool.taints)

route := lib.route(input.pod, input.pool, present)

# A blanket toleration that the config accepts stays, and an affinity keeps the pod out instead.
unwanted := lib.keyed(used) if {
	input.pod.blanketAccepted
	not input.pod.static
} else := used

# METADATA
# title: An unauthorized pod tolerates a pool's taints
# description: Only authorized pods hold a pool's tolerations.
# custom:
#   severity: high
#   subject: pod-pool
#   reads: [pod, pool]
#   opaqueNames: true
#   claim: workloads
#   cause:
#     order: 30
#     counts: unauthorized workload
#     sentence: Its taints are tolerated by {}
#   controls: [pod-placement, sp800-190-4.3.4, pci-2.2.3, sc-7-21, soc2-cc6.1]
package taint_auditor.rules.unauthorized_toleration

import data.taint_auditor.lib

findings contains lib.finding(message, lib.paths(copied), fix, more) if {
	not lib.terminated(input.pod)
	lib.unauthorized(input.pod, input.pool)
	count(copied) > 0
	lib.tolerates(input.pod, input.pool.taints)

	message := sprintf(
		"Tolerates %s without authorization, so %s out of pool %s.%s",
		[lib.listed(input.pool.taints), barrier, input.pool.name, lib.injection_remark(copied)],
	)
	more := lib.with_injected_route({"pool": input.pool.name}, copied)
	fix := {"dropTolerations": lib.indexes(copied), "keepOut": count([1 | uninvited]) > 0}
}

findings contains lib.finding(message, lib.paths(used), {"keepOut": true}, more) if {
	uninvited
	count(copied) == 0

	message := sprintf(
		"Its blanket toleration is accepted, but it is not let into pool %s, and does not rule that pool out.",
		[input.pool.name],
	)
	more := {"pool": input.pool.name, "route": "blanket"}
}

barrier := "only its own nodeSelector or affinity keeps it" if {
	lib.rules_out(input.pod, input.pool)
} else := "the pool's taints do not keep it"

used := lib.matching(input.pod, input.pool.taints)

copied := lib.keyed(used)

uninvited if {
	lib.enters_by_accepted_blanket(input.pod, input.pool)
	not lib.let_in(input.pod, input.pool)
	not lib.undecided(input.pod, input.pool)
}

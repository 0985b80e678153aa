# METADATA
# title: An unauthorized pod tolerates a pool's taints
# description: Only authorized pods hold a pool's tolerations.
# custom:
#   severity: high
#   subject: pod-pool
#   controls: [pod-placement, sp800-190-4.3.4, pci-2.2.3, sc-7-21]
package taint_auditor.rules.unauthorized_toleration

import data.taint_auditor.lib

findings contains lib.finding(message, lib.paths(copied), fix, {"pool": input.pool.name}) if {
	not lib.terminated(input.pod)
	not lib.authorized(input.pod, input.pool)
	lib.tolerates(input.pod, input.pool.taints)
	copied := lib.keyed(lib.matching(input.pod, input.pool.taints))
	count(copied) > 0

	message := sprintf(
		"Tolerates %s without authorization, so it can land in pool %s at any time.",
		[lib.listed(input.pool.taints), input.pool.name],
	)
	fix := {"dropTolerations": lib.indexes(copied)}
}

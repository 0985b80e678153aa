# METADATA
# title: A pool's node lacks one of its taints
# description: Every node of a pool carries the pool's taints.
# custom:
#   severity: high
#   subject: node-pool
#   reads: [node, pool]
#   opaqueNames: true
#   claim: workloads
#   cause:
#     order: 20
#     counts: node
#     sentence: Its taints are missing on {}
#   controls: [pod-placement, sp800-190-4.3.4, pci-2.2.3, sc-7-21, cm-6, soc2-cc6.1]
package taint_auditor.rules.node_missing_taint

import data.taint_auditor.lib

findings contains lib.finding(message, {"spec.taints"}, fix, {"pool": input.pool.name}) if {
	lib.in_pool(input.node, input.pool)
	missing := lib.missing(input.node, input.pool.taints)
	count(missing) > 0

	message := sprintf("Unprotected: the taint %s.", [lib.shortfalls(input.node, missing)])
	fix := {"taint": sort(lib.texts(missing))}
}

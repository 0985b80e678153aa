# METADATA
# title: A pool's next node would be born unprotected
# description: Node templates give a pool's nodes its taints.
# custom:
#   severity: high
#   subject: template-pool
#   reads: [node, pool]
#   opaqueNames: true
#   claim: workloads
#   cause:
#     order: 50
#     counts: node template
#     sentence: Its taints are missing in {}
#   controls: [pod-placement, sp800-190-4.3.4, pci-2.2.3, sc-7-21, cm-6, soc2-cc6.1]
package taint_auditor.rules.template_missing_taint

import data.taint_auditor.lib

findings contains lib.finding(message, {"spec.taints"}, fix, {"pool": input.pool.name}) if {
	lib.in_pool(input.node, input.pool)
	missing := lib.missing(input.node, input.pool.taints)
	count(missing) > 0

	message := sprintf("Would create unprotected nodes: the taint %s.", [lib.shortfalls(input.node, missing)])
	fix := {"taint": sort(lib.texts(missing))}
}

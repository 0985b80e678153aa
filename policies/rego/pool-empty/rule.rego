# METADATA
# title: No node is in a pool
# description: Every pool selects at least one node.
# custom:
#   severity: medium
#   subject: pool
#   reads: [nodes, pool]
#   opaqueNames: true
#   controls: [cm-6]
package taint_auditor.rules.pool_empty

import data.taint_auditor.lib

findings contains lib.finding(message, {"nodeSelector"}, fix, {"pool": input.pool.name}) if {
	input.nodes == 0
	not input.pool.allowEmpty

	message := sprintf("No node has %s, so nothing was proved about this pool.", [input.pool.selects])
}

fix := {"command": "taint-auditor init"} if {
	input.pool.builtIn
} else := {"advice": "Correct nodeSelector, or the labels of the nodes. If the pool may scale to zero, set allowEmpty."}

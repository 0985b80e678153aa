# METADATA
# title: A node has a pool's taints but not its label
# description: Every node with a pool's taints is in a pool that declares them.
# custom:
#   severity: medium
#   subject: node
#   reads: [new, node, pools]
#   opaqueNames: true
#   controls: [cm-6]
package taint_auditor.rules.node_missing_label

import data.taint_auditor.lib

findings contains lib.finding(message, {"metadata.labels"}, {"label": true}, {"pool": pool.name}) if {
	not input.new
	some pool in input.pools
	count(lib.missing(input.node, pool.taints)) == 0
	count(lib.texts(pool.taints) - declared) > 0

	message := sprintf(
		"Has the taints of pool %s but not %s, so the admission policies do not guard it.",
		[pool.name, pool.selects],
	)
}

declared contains taint.text if {
	some pool in input.pools
	lib.in_pool(input.node, pool)
	some taint in pool.taints
}

# METADATA
# title: A running pod does not tolerate its node's taint
# description: Running pods tolerate the lasting taints of their nodes.
# custom:
#   severity: medium
#   subject: pod-node
#   reads: [node, pod, pools]
#   opaqueNames: true
#   controls: [cm-6]
package taint_auditor.rules.untolerated_taint

import data.taint_auditor.lib

findings contains lib.finding(message, {"spec.nodeName"}, {"unpin": true, "recreate": true}, {}) if {
	input.pod.state == "running"
	not input.pod.static
	not intruder
	taints := lib.untolerated(input.pod, lib.lasting_hard(input.node.relevantTaints))
	count(taints) > 0

	message := sprintf(
		"Does not tolerate %s on its node: it was bound directly, or is older than the taint.",
		[lib.listed(taints)],
	)
}

intruder if {
	some pool in input.pools
	lib.in_pool(input.node, pool)
	not lib.authorized(input.pod, pool)
}

# METADATA
# title: A pool trusts a label that others can write
# description: Pools trust only what tenants and kubelets cannot write.
# custom:
#   severity: low
#   subject: pool-with-nodes
#   reads: [kubeletLabels, namespaceGlobs, pool]
#   opaqueNames: true
#   controls: [pod-placement, cm-6]
package taint_auditor.rules.spoofable_pool

import data.taint_auditor.lib

findings contains lib.finding(message, {"podSelector"}, fix, {"pool": input.pool.name}) if {
	input.pool.anyIdentity

	message := "Trusts a pod label alone, which any pod's author can write."
	fix := {"advice": "Add namespaces or serviceAccounts to the pool."}
}

findings contains lib.finding(message, {"namespaces"}, fix, {"pool": input.pool.name}) if {
	not input.pool.anyIdentity
	count(input.namespaceGlobs) > 0

	message := sprintf(
		"Whoever may create a namespace can pick a name that matches %s.",
		[lib.join(" or ", input.namespaceGlobs)],
	)
	fix := {"advice": "List the namespaces by name, or exempt the pool if only administrators create namespaces."}
}

findings contains lib.finding(message, {"nodeSelector"}, fix, {"pool": input.pool.name}) if {
	count(input.kubeletLabels) > 0

	message := sprintf("A kubelet may change %s on its own node.", [lib.join(", ", input.kubeletLabels)])
	fix := {"advice": lib.join(" ", [
		"Select the nodes by a label under node-restriction.kubernetes.io/.",
		"Have a controller or an administrator set it: a kubelet refuses to start with it in --node-labels.",
	])}
}

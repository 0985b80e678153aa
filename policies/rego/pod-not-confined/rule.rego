# METADATA
# title: A confined pod is not held inside its pool
# description: Pods of a confining pool can run nowhere else.
# custom:
#   severity: medium
#   subject: pod-reach
#   reads: [node, pod, pools, reachable]
#   opaqueNames: true
#   claim: confinement
#   cause:
#     order: 60
#     counts: confined workload
#     sentence: Nothing holds {} inside it
#   controls: [pod-placement, sp800-190-4.3.4, pci-2.2.3, sc-7-21, soc2-cc6.1]
package taint_auditor.rules.pod_not_confined

import data.taint_auditor.lib

findings contains lib.finding(message, {"spec.nodeName"}, fix, {"pool": pool.name, "severity": "high"}) if {
	runs_outside
	some pool in confining

	message := sprintf("Must stay in pool %s, but runs outside it.", [pool.name])
	fix := {"confine": true, "tolerate": true}
}

findings contains lib.finding(message, {"spec.nodeSelector"}, fix, {"pool": pool.name}) if {
	not runs_outside
	some node in input.reachable
	not inside(node)
	some pool in confining

	message := sprintf("Must stay in pool %s, but could be scheduled outside it.", [pool.name])
	fix := {"confine": true, "tolerate": true, "unpin": input.pod.state == "manifest"}
}

own_pools contains pool if {
	not lib.terminated(input.pod)
	some pool in input.pools
	lib.authorized(input.pod, pool)
}

confining contains pool if {
	some pool in own_pools
	pool.confine
}

inside(node) if {
	some pool in own_pools
	lib.hosts_for(node, pool)
}

runs_outside if {
	input.pod.state == "running"
	input.node != null
	not inside(input.node)
}

# METADATA
# title: Create nodes, change a pool's node or its status, or reach its kubelet
package taint_auditor.routes.node

import data.taint_auditor.needs

ways contains {"needs": [needs.in_cluster(need)]} if {
	input.target == "nodes"

	some need in [
		needs.on_target(needs.write, ["nodes"]),
		needs.on_target(needs.change, ["nodes/status"]),
		# A WebSocket starts as a GET, so `get` is enough to run commands.
		needs.on_target(["create", "get"], ["nodes/proxy"]),
	]
}

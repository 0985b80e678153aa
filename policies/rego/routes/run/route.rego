# METADATA
# title: Create or change a pod or workload that the pool lets in
package taint_auditor.routes.run

import data.taint_auditor.needs

# Whoever writes a pod picks its labels and its service account.
ways contains {"needs": [needs.on_target(needs.write, resources)]} if {
	input.target == "workloads"
	input.kind == ""

	resources := array.concat(["pods"], needs.with_templates)
}

ways contains {"needs": [needs.on_target(needs.write, [input.resource])]} if {
	input.target == "workloads"
	input.resource != ""
}

ways contains {"needs": [needs.on_target(needs.write, [needs.workloads[input.kind]])]} if {
	input.target == "workloads"
}

ways contains {"needs": [needs.new_revision]} if {
	input.target == "workloads"
	input.kind in {"", "StatefulSet"}
}

# Admission believes these users when they name an exempt owner.
ways contains {"needs": [needs.on_any(["create"], resources)], "only": "controllers"} if {
	input.target == "workloads"
	input.exempt

	resources := ["pods", "replicasets.apps", "jobs.batch"]
}

# A ReplicaSet makes pods under its owner's exemption, and its template can be changed.
ways contains {"needs": [needs.on_target(needs.change, ["replicasets.apps"])]} if {
	input.target == "replicasets"
}

# Of a pod that runs, only the images can be changed.
ways contains {"needs": [needs.on_target(needs.change, ["pods"])]} if {
	input.target == "pods"
	not input.pinnedImages
}

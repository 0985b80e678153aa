# METADATA
# title: A pod in the payments pool names no owner
# description: Every pod on a payments node has a team label.
# custom:
#   severity: medium
#   subject: pod
package taint_auditor.custom.pci_owner

findings contains finding if {
	"payments" in input.node.pools
	input.pod.state == "running"
	not input.pod.labels.team

	finding := {
		"message": "Runs on a payments node without a team label.",
		"pool": "payments",
		"evidence": ["metadata.labels"],
		"fix": "Add a team label to the pod template.",
	}
}

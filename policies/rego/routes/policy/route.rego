# METADATA
# title: Change or delete the admission policies, or be exempt from them
package taint_auditor.routes.policy

import data.taint_auditor.needs

group := "admissionregistration.k8s.io"

# A new validating policy can only refuse more.
ways contains {"needs": [needs.in_cluster(needs.on_target(verbs, resources))]} if {
	input.target == "policies"

	verbs := ["patch", "update", "delete", "deletecollection"]
	resources := in_group(["validatingadmissionpolicies", "validatingadmissionpolicybindings"])
}

# Any mutation can put a container of its own into a pod that is let in.
ways contains {"needs": [needs.in_cluster(needs.on_any(needs.write, resources))]} if {
	input.target == "policies"

	resources := in_group([
		"mutatingadmissionpolicies", "mutatingadmissionpolicybindings",
		"mutatingwebhookconfigurations",
	])
}

ways contains {"needs": [], "only": "breakGlass"} if input.target == "policies"

in_group(names) := [concat(".", [name, group]) | some name in names]

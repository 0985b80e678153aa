# METADATA
# title: A control plane accepts ordinary pods
# description: Control-plane nodes carry a lasting hard taint.
# custom:
#   severity: medium
#   subject: control-plane
#   reads: [alone, taints]
#   opaqueNames: true
#   controls: [pod-placement, sc-2]
package taint_auditor.rules.control_plane_untainted

import data.taint_auditor.lib

findings contains lib.finding(message, {"spec.taints"}, fix, {"severity": severity}) if {
	count(lib.lasting_hard(input.taints)) == 0

	message := "The control plane has no lasting hard taint, so any pod can be scheduled beside it."
}

severity := "low" if {
	input.alone
} else := "medium"

fix := {"advice": "Add worker nodes, then taint this one. Tainting it now would leave pods nowhere to run."} if {
	input.alone
} else := {"taint": ["node-role.kubernetes.io/control-plane:NoSchedule"]}

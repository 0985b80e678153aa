# METADATA
# title: Custom control-plane taints leave out the default
# description: Custom control-plane taints include kubeadm's default.
# custom:
#   severity: low
#   subject: control-plane-template
#   reads: [customTaints, taints]
#   opaqueNames: true
#   controls: [sc-2, cm-6]
package taint_auditor.rules.default_taint_dropped

import data.taint_auditor.lib

default_taint := "node-role.kubernetes.io/control-plane:NoSchedule"

findings contains lib.finding(message, {"spec.taints"}, {"taint": [default_taint]}, {}) if {
	input.customTaints
	not default_taint in lib.texts(input.taints)

	message := sprintf("Its custom taints replace %s, and do not include it.", [default_taint])
}

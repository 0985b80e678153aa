# METADATA
# title: The installed policies refuse a workload's next pod
# description: Enforcement keeps no workload from replacing its pods.
# custom:
#   severity: high
#   subject: next-pod
#   reads: [drifted, refused]
#   opaqueNames: true
#   controls: [cm-6]
package taint_auditor.rules.workload_blocked

import data.taint_auditor.lib

findings contains lib.finding(message, {"spec"}, {"advice": advice}, {}) if {
	input.refused

	message := "The installed admission policies refuse its next pod, so it cannot replace one that it loses."
}

advice := "The policies differ from the config. Fix or exempt its other findings, if any, and apply them again." if {
	input.drifted
} else := "Fix its other findings, or exempt them and apply the policies again. Its events have the refusal."

# METADATA
# title: A node is set apart, and no pool says for whom
# description: Every lasting hard taint belongs to a pool, or is open to all.
# custom:
#   severity: low
#   subject: node-taint
#   reads: [declared, keyDeclaredBy, open, taint]
#   opaqueNames: true
#   controls: [cm-6]
package taint_auditor.rules.taint_without_pool

import data.taint_auditor.lib

findings contains lib.finding(message, {"spec.taints"}, {"advice": advice}, {"severity": severity}) if {
	input.taint.effect in lib.hard_effects
	not input.declared
	not input.open

	advice := sprintf(
		"Add a pool for it, as taint-auditor init drafts. If anyone may tolerate it, list %s under taints.open.",
		[input.taint.text],
	)
}

severity := "low" if {
	input.keyDeclaredBy == ""
} else := "medium"

message := sprintf("No pool declares %s, so nobody checks who runs here.", [input.taint.text]) if {
	input.keyDeclaredBy == ""
} else := sprintf(
	"No pool declares %s, although pool %s has that key: this looks like a new pool.",
	[input.taint.text, input.keyDeclaredBy],
)

# METADATA
# title: Someone holds a route into a pool without approval
# description: Every user, group and account that could get into a pool is approved.
# custom:
#   severity: high
#   subject: holder
#   reads: [approved, expiredAfter, held, pool, system]
#   opaqueNames: true
#   claim: access
#   cause:
#     order: 70
#     counts: unapproved subject
#     sentence: A route into it is held by {}
#   controls: [soc2-cc6.1, soc2-cc6.3]
package taint_auditor.rules.unapproved_access

import data.taint_auditor.lib

findings contains lib.finding(message, unapproved, {"revoke": unapproved}, {"pool": input.pool}) if {
	not input.system
	count(unapproved) > 0

	message := sprintf("Holds %s%s, which the pool's access does not approve.%s", [
		noun,
		lib.join(", ", unapproved),
		lapse,
	])
}

unapproved := [route | some route in input.held; not route in input.approved]

noun := "the routes " if {
	count(unapproved) > 1
} else := "the route "

lapse := sprintf(" Its approval expired after %s.", [input.expiredAfter]) if {
	input.expiredAfter != ""
} else := ""

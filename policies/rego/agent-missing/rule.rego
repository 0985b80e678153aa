# METADATA
# title: An agent that a pool needs is not on its nodes
# description: Each of a pool's agents can run on all its nodes.
# custom:
#   severity: medium
#   subject: agent
#   reads: [absent, barredFrom, notSelecting, pool, untolerated, withoutPod]
#   opaqueNames: true
#   controls: [cm-6]
package taint_auditor.rules.agent_missing

import data.taint_auditor.lib

findings contains lib.finding(message, {"agents"}, {"advice": advice}, {"pool": input.pool}) if {
	input.absent

	message := sprintf("Pool %s needs this agent, and there is no such DaemonSet.", [input.pool])
	advice := "Install it, or correct its name in the pool's agents."
}

findings contains lib.finding(message, {"spec.tolerations"}, {"letIn": true}, {"pool": input.pool}) if {
	count(input.untolerated) > 0

	taints := lib.join(", ", input.untolerated)
	message := sprintf("Pool %s needs this agent, which does not tolerate %s.", [input.pool, taints])
}

findings contains lib.finding(message, {"spec.tolerations"}, {"advice": advice}, {"pool": input.pool}) if {
	input.barredFrom != ""

	message := sprintf("Pool %s needs this agent, and another taint keeps it off %s.", [input.pool, input.barredFrom])
	advice := "Let it tolerate the other taints of those nodes, which `taint-auditor explain` lists."
}

findings contains lib.finding(message, {"spec.nodeSelector"}, {"advice": advice}, {"pool": input.pool}) if {
	input.notSelecting != ""

	message := sprintf("Pool %s needs this agent, which does not select %s.", [input.pool, input.notSelecting])
	advice := "Widen its nodeSelector or its required affinity."
}

findings contains lib.finding(message, {"status"}, {"advice": advice}, {"pool": input.pool}) if {
	input.withoutPod != ""

	message := sprintf("Pool %s needs this agent, which has no pod on %s.", [input.pool, input.withoutPod])
	advice := "Its events say why it cannot create one, such as Pod Security or a quota."
}

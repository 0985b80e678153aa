package taint_auditor.routes.policy_test

import data.taint_auditor.route_fixtures as fixtures
import data.taint_auditor.routes.policy

ways(target, more) := found if {
	question := fixtures.target(target, more)
	found := policy.ways with input as question
}

test_a_new_policy_counts_only_if_it_mutates if {
	found := fixtures.enough(ways("policies", {}))
	"delete validatingadmissionpolicybindings.admissionregistration.k8s.io" in found
	"create mutatingwebhookconfigurations.admissionregistration.k8s.io" in found
	not "create validatingadmissionpolicies.admissionregistration.k8s.io" in found
}

test_break_glass_needs_no_permission if {"needs": [], "only": "breakGlass"} in ways("policies", {})

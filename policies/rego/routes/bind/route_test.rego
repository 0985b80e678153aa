package taint_auditor.routes.bind_test

import data.taint_auditor.route_fixtures as fixtures
import data.taint_auditor.routes.bind

ways(target, more) := found if {
	question := fixtures.target(target, more)
	found := bind.ways with input as question
}

test_only_a_listed_scheduler_in_any_namespace if {
	ways("nodes", {}) == {{
		"needs": [{"verbs": ["create"], "resources": ["pods/binding", "bindings"], "scope": "anywhere"}],
		"only": "schedulers",
	}}
}

test_other_targets_give_none if ways("pods", {}) == set()

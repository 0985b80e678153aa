package taint_auditor.rules.pod_not_confined_test

import data.taint_auditor.fixtures as f
import data.taint_auditor.rules.pod_not_confined as rule

test_held_inside if {
	found := rule.findings with input as {
		"pod": f.member({}),
		"node": f.inside([f.guard]),
		"reachable": [f.inside([f.guard])],
		"pools": [f.pool_with({"confine": true})],
	}
	found == set()
}

test_runs_outside if {
	found := rule.findings with input as {
		"pod": f.member({}),
		"node": f.outside([]),
		"reachable": [f.outside([])],
		"pools": [f.pool_with({"confine": true})],
	}
	f.field(found, "severity") == {"high"}
}

test_could_leave if {
	found := rule.findings with input as {
		"pod": f.member({}),
		"node": f.inside([f.guard]),
		"reachable": [f.outside([])],
		"pools": [f.pool_with({"confine": true})],
	}
	f.field(found, "evidence") == {["spec.nodeSelector"]}
}

test_pool_does_not_confine if {
	found := rule.findings with input as {
		"pod": f.member({}),
		"node": f.outside([]),
		"reachable": [],
		"pools": [f.pool],
	}
	found == set()
}

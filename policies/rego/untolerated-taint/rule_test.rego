package taint_auditor.rules.untolerated_taint_test

import data.taint_auditor.fixtures as f
import data.taint_auditor.rules.untolerated_taint as rule

test_tolerated if {
	found := rule.findings with input as {
		"pod": f.stranger({"relevantTolerations": [f.copied]}),
		"node": f.outside([f.guard]),
		"pools": [f.pool],
	}
	found == set()
}

test_drifted if {
	found := rule.findings with input as {"pod": f.stranger({}), "node": f.outside([f.guard]), "pools": [f.pool]}
	f.field(found, "evidence") == {["spec.nodeName"]}
}

test_static_pod if {
	found := rule.findings with input as {
		"pod": f.stranger({"static": true}),
		"node": f.outside([f.guard]),
		"pools": [f.pool],
	}
	found == set()
}

test_already_an_intruder if {
	found := rule.findings with input as {"pod": f.stranger({}), "node": f.inside([f.guard]), "pools": [f.pool]}
	found == set()
}

test_transient_taint if {
	found := rule.findings with input as {
		"pod": f.stranger({}),
		"node": f.outside([object.union(f.guard, {"lasting": false})]),
		"pools": [f.pool],
	}
	found == set()
}

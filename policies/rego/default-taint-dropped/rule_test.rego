package taint_auditor.rules.default_taint_dropped_test

import data.taint_auditor.fixtures as f
import data.taint_auditor.rules.default_taint_dropped as rule

test_replaced if {
	found := rule.findings with input as {"taints": [f.guard], "customTaints": true}
	f.field(found, "evidence") == {["spec.taints"]}
}

test_kept if {
	found := rule.findings with input as {
		"taints": [f.guard, {"text": rule.default_taint}],
		"customTaints": true,
	}
	found == set()
}

test_emptied if {
	found := rule.findings with input as {"taints": [], "customTaints": false}
	found == set()
}

package taint_auditor.rules.control_plane_untainted_test

import data.taint_auditor.fixtures as f
import data.taint_auditor.rules.control_plane_untainted as rule

test_tainted if {
	found := rule.findings with input as {"taints": [f.guard], "alone": false}
	found == set()
}

test_only_a_preference if {
	found := rule.findings with input as {"taints": [f.taint("a", "", "PreferNoSchedule")], "alone": false}
	f.field(found, "severity") == {"medium"}
}

test_single_node if {
	found := rule.findings with input as {"taints": [], "alone": true}
	f.field(found, "severity") == {"low"}
}

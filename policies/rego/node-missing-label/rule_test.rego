package taint_auditor.rules.node_missing_label_test

import data.taint_auditor.fixtures as f
import data.taint_auditor.rules.node_missing_label as rule

test_labelled if {
	found := rule.findings with input as {"new": false, "node": f.inside([f.guard]), "pools": [f.pool]}
	found == set()
}

test_ordinary if {
	found := rule.findings with input as {"new": false, "node": f.outside([]), "pools": [f.pool]}
	found == set()
}

test_label_lost if {
	found := rule.findings with input as {"new": false, "node": f.outside([f.guard]), "pools": [f.pool]}
	f.field(found, "pool") == {"vault"}
}

test_a_new_node_has_time_to_get_its_label if {
	found := rule.findings with input as {"new": true, "node": f.outside([f.guard]), "pools": [f.pool]}
	found == set()
}

test_in_another_pool_with_the_same_taints if {
	found := rule.findings with input as {
		"new": false,
		"node": f.outside([f.guard]),
		"pools": [f.pool, f.pool_with({"name": "other", "nodeSelector": []})],
	}
	found == set()
}

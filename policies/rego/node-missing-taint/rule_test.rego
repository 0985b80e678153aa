package taint_auditor.rules.node_missing_taint_test

import data.taint_auditor.fixtures as f
import data.taint_auditor.rules.node_missing_taint as rule

test_protected if {
	found := rule.findings with input as {"node": f.inside([f.guard]), "pool": f.pool}
	found == set()
}

test_outside_the_pool if {
	found := rule.findings with input as {"node": f.outside([]), "pool": f.pool}
	found == set()
}

test_absent if {
	found := rule.findings with input as {"node": f.inside([]), "pool": f.pool}
	f.field(found, "message") == {"Unprotected: the taint vault=only:NoSchedule is absent."}
}

test_wrong_value if {
	found := rule.findings with input as {"node": f.inside([f.taint("vault", "x", "NoSchedule")]), "pool": f.pool}
	f.field(found, "fix") == {{"taint": ["vault=only:NoSchedule"]}}
}

test_wrong_effect if {
	found := rule.findings with input as {
		"node": f.inside([f.taint("vault", "only", "PreferNoSchedule")]),
		"pool": f.pool,
	}
	f.field(found, "pool") == {"vault"}
}

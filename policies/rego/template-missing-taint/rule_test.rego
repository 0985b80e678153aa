package taint_auditor.rules.template_missing_taint_test

import data.taint_auditor.fixtures as f
import data.taint_auditor.rules.template_missing_taint as rule

test_protected if {
	found := rule.findings with input as {"node": f.inside([f.guard]), "pool": f.pool}
	found == set()
}

test_another_group if {
	found := rule.findings with input as {"node": f.outside([]), "pool": f.pool}
	found == set()
}

test_unprotected if {
	found := rule.findings with input as {"node": f.inside([]), "pool": f.pool}
	f.field(found, "fix") == {{"taint": ["vault=only:NoSchedule"]}}
}

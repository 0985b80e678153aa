package taint_auditor.rules.taint_without_pool_test

import data.taint_auditor.fixtures as f
import data.taint_auditor.rules.taint_without_pool as rule

stray := {"taint": f.guard, "declared": false, "open": false, "keyDeclaredBy": ""}

test_stray if {
	found := rule.findings with input as stray
	f.field(found, "severity") == {"low"}
}

test_another_value_of_a_pools_key if {
	found := rule.findings with input as object.union(stray, {"keyDeclaredBy": "vault"})
	f.field(found, "severity") == {"medium"}
}

test_declared_open_or_only_a_preference if {
	every fields in [{"declared": true}, {"open": true}, {"taint": f.taint("spot", "", "PreferNoSchedule")}] {
		found := rule.findings with input as object.union(stray, fields)
		found == set()
	}
}

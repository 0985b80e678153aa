package taint_auditor.rules.missing_toleration_test

import data.taint_auditor.fixtures as f
import data.taint_auditor.rules.missing_toleration as rule

test_tolerates if {
	found := rule.findings with input as {"pod": f.member({"relevantTolerations": [f.copied]}), "pool": f.pool}
	found == set()
}

test_not_authorized if {
	found := rule.findings with input as {"pod": f.stranger({}), "pool": f.pool}
	found == set()
}

test_labelled if {
	found := rule.findings with input as {"pod": f.member({}), "pool": f.pool}
	f.field(found, "evidence") == {["spec.tolerations"]}
}

test_templated if {
	found := rule.findings with input as {"pod": f.member({"templated": true}), "pool": f.pool}
	found == set()
}

test_merely_permitted if {
	found := rule.findings with input as {"pod": f.member({}), "pool": f.pool_with({"podSelector": []})}
	found == set()
}

test_selects_the_pool if {
	found := rule.findings with input as {
		"pod": f.member({"relevantNodeSelector": {"pool": "vault"}}),
		"pool": f.pool_with({"podSelector": []}),
	}
	count(found) == 1
}

test_requires_the_pool if {
	found := rule.findings with input as {
		"pod": f.member({"relevantAffinity": [f.pool.nodeSelector]}),
		"pool": f.pool_with({"podSelector": []}),
	}
	count(found) == 1
}

test_may_run_elsewhere if {
	found := rule.findings with input as {
		"pod": f.member({"relevantAffinity": [f.pool.nodeSelector, []]}),
		"pool": f.pool_with({"podSelector": []}),
	}
	found == set()
}

test_near_miss if {
	found := rule.findings with input as {
		"pod": f.member({"relevantTolerations": [f.toleration({"key": "valut", "resembles": [f.guard.text]})]}),
		"pool": f.pool_with({"podSelector": []}),
	}
	f.field(found, "evidence") == {["spec.tolerations[0]"]}
}

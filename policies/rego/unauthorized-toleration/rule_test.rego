package taint_auditor.rules.unauthorized_toleration_test

import data.taint_auditor.fixtures as f
import data.taint_auditor.rules.unauthorized_toleration as rule

test_authorized if {
	found := rule.findings with input as {"pod": f.member({"tolerations": [f.copied]}), "pool": f.pool}
	found == set()
}

test_blanket_alone if {
	found := rule.findings with input as {"pod": f.stranger({"tolerations": [f.blanket]}), "pool": f.pool}
	found == set()
}

test_copied if {
	found := rule.findings with input as {"pod": f.stranger({"tolerations": [f.copied]}), "pool": f.pool}
	f.field(found, "evidence") == {["spec.tolerations[0]"]}
}

test_only_one_of_two_taints if {
	found := rule.findings with input as {
		"pod": f.stranger({"tolerations": [f.copied]}),
		"pool": f.pool_with({"taints": [f.guard, f.taint("pci", "", "NoExecute")]}),
	}
	found == set()
}

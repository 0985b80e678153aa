package taint_auditor.rules.unauthorized_toleration_test

import data.taint_auditor.fixtures as f
import data.taint_auditor.rules.unauthorized_toleration as rule

test_authorized if {
	found := rule.findings with input as {"pod": f.member({"relevantTolerations": [f.copied]}), "pool": f.pool}
	found == set()
}

test_blanket_alone if {
	found := rule.findings with input as {"pod": f.stranger({"relevantTolerations": [f.blanket]}), "pool": f.pool}
	found == set()
}

test_copied if {
	found := rule.findings with input as {"pod": f.stranger({"relevantTolerations": [f.copied]}), "pool": f.pool}
	f.field(found, "evidence") == {["spec.tolerations[0]"]}
}

test_only_one_of_two_taints if {
	found := rule.findings with input as {
		"pod": f.stranger({"relevantTolerations": [f.copied]}),
		"pool": f.pool_with({"taints": [f.guard, f.taint("pci", "", "NoExecute")]}),
	}
	found == set()
}

agent(fields) := f.stranger(object.union({"relevantTolerations": [f.blanket], "blanketAccepted": true}, fields))

fires(fields, pool) if {
	# regal ignore:with-outside-test-context
	found := rule.findings with input as {"pod": agent(fields), "pool": pool}
	f.field(found, "fix") == {{"keepOut": true}}
}

term(operator, values) := [{"key": "pool", "operator": operator, "values": values}]

test_an_accepted_blanket_opens_no_pool if fires({}, f.pool)

test_let_in_by_an_exemption if not fires({"exemptedInto": ["vault"]}, f.pool)

test_let_into_another_pool if fires({"exemptedInto": ["spot"]}, f.pool)

test_a_static_pod if not fires({"static": true}, f.pool)

test_tied_to_a_node if {
	not fires({"tied": true, "tiedTo": f.outside([])}, f.pool)
	fires({"tied": true, "tiedTo": f.inside([])}, f.pool)
}

test_node_selector if {
	not fires({"relevantNodeSelector": {"pool": "spot"}}, f.pool)
	fires({"relevantNodeSelector": {"pool": "vault"}}, f.pool)
}

test_every_term_must_rule_the_pool_out if {
	not fires({"relevantAffinity": [term("NotIn", ["vault"]), term("DoesNotExist", [])]}, f.pool)
	fires({"relevantAffinity": [term("NotIn", ["vault"]), []]}, f.pool)
}

test_every_value_of_the_pool_must_be_ruled_out if {
	pool := f.pool_with({"nodeSelector": term("In", ["vault", "safe"])})
	fires({"relevantAffinity": [term("NotIn", ["vault"])]}, pool)
	not fires({"relevantAffinity": [array.concat(term("NotIn", ["vault"]), term("NotIn", ["safe"]))]}, pool)
}

test_pools_that_select_by_other_operators if {
	not fires({"relevantAffinity": [term("In", ["a"])]}, f.pool_with({"nodeSelector": term("NotIn", ["a"])}))
	fires({"relevantAffinity": [term("In", ["a", "b"])]}, f.pool_with({"nodeSelector": term("NotIn", ["a"])}))
	not fires({"relevantAffinity": [term("DoesNotExist", [])]}, f.pool_with({"nodeSelector": term("Exists", [])}))
	fires({"relevantAffinity": [term("NotIn", ["a"])]}, f.pool_with({"nodeSelector": term("Exists", [])}))
	not fires({"relevantAffinity": [term("Gt", ["1"])]}, f.pool_with({"nodeSelector": term("DoesNotExist", [])}))
}

test_injected if {
	injected := object.union(f.copied, {"injectedBy": "RuntimeClass gvisor"})
	found := rule.findings with input as {"pod": f.stranger({"relevantTolerations": [injected]}), "pool": f.pool}
	f.field(found, "route") == {"injected"}
}

test_unknown_labels if {
	pod := f.stranger({"relevantTolerations": [f.copied], "unknownTo": ["vault"]})
	found := rule.findings with input as {"pod": pod, "pool": f.pool}
	found == set()
}

test_unknown_labels_in_another_namespace if {
	pod := f.stranger({"relevantTolerations": [f.copied], "unknownTo": ["vault"], "namespaceAllowedBy": []})
	found := rule.findings with input as {"pod": pod, "pool": f.pool}
	f.field(found, "pool") == {"vault"}
}

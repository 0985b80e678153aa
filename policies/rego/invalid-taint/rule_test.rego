package taint_auditor.rules.invalid_taint_test

import data.taint_auditor.fixtures as f
import data.taint_auditor.rules.invalid_taint as rule

test_valid if {
	found := rule.findings with input as f.written({"taint": f.guard})
	found == set()
}

test_no_effect if {
	found := rule.findings with input as f.written({"taint": f.taint("a", "", "")})
	f.field(found, "fix") == {{"correct": "a taint needs an effect"}}
}

test_bad_key if {
	found := rule.findings with input as f.written({"taint": f.taint("a b", "", "NoExecute")})
	f.field(found, "fix") == {{"correct": "key 'a b' is not a valid label key"}}
}

test_duplicate if {
	found := rule.findings with input as f.written({"taint": f.guard, "earlier": [f.guard]})
	f.field(found, "evidence") == {["spec.taints[1]"]}
}

package taint_auditor.rules.invalid_toleration_test

import data.taint_auditor.fixtures as f
import data.taint_auditor.rules.invalid_toleration as rule

test_valid if {
	found := rule.findings with input as f.written({"toleration": f.toleration({"key": "example.com/gpu"})})
	found == set()
}

test_misspelt if {
	found := rule.findings with input as f.written({
		"toleration": f.toleration({"key": "a", "operator": "Exits"}),
		"closestOperator": "Exists",
	})
	f.field(found, "fix") == {{"correct": "operator 'Exits' is unknown (did you mean Exists?)"}}
}

test_exists_with_a_value if {
	found := rule.findings with input as f.written({"toleration": f.toleration({"key": "a", "value": "b"})})
	f.field(found, "fix") == {{"correct": "operator Exists takes no value"}}
}

test_seconds if {
	found := rule.findings with input as f.written({"toleration": f.toleration({"seconds": 5})})
	f.field(found, "fix") == {{"correct": "tolerationSeconds needs effect NoExecute"}}
}

test_comparison_that_a_cluster_stored if {
	found := rule.findings with input as f.written({
		"toleration": f.toleration({"key": "a", "operator": "Gt", "value": "-1"}),
		"stored": true,
	})
	found == set()
}

test_misplaced if {
	mistake := {"problem": "misplaced", "path": "spec.tolerations"}
	found := rule.findings with input as f.written({"toleration": f.blanket, "mistake": mistake})
	f.field(found, "evidence") == {["object:spec.tolerations"]}
}

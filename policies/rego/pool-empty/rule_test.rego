package taint_auditor.rules.pool_empty_test

import data.taint_auditor.fixtures as f
import data.taint_auditor.rules.pool_empty as rule

test_has_nodes if {
	found := rule.findings with input as {"pool": f.pool, "nodes": 1}
	found == set()
}

test_may_be_empty if {
	found := rule.findings with input as {"pool": f.pool_with({"allowEmpty": true}), "nodes": 0}
	found == set()
}

test_empty if {
	found := rule.findings with input as {"pool": f.pool, "nodes": 0}
	f.field(found, "pool") == {"vault"}
}

test_without_a_config if {
	found := rule.findings with input as {"pool": f.pool_with({"builtIn": true}), "nodes": 0}
	f.field(found, "fix") == {{"command": "taint-auditor init"}}
}

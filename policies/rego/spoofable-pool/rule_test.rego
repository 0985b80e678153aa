package taint_auditor.rules.spoofable_pool_test

import data.taint_auditor.fixtures as f
import data.taint_auditor.rules.spoofable_pool as rule

test_sound if {
	found := rule.findings with input as {"pool": f.pool_with({"anyIdentity": false}), "kubeletLabels": []}
	found == set()
}

test_pod_label_alone if {
	found := rule.findings with input as {"pool": f.pool, "kubeletLabels": []}
	f.field(found, "evidence") == {["podSelector"]}
}

test_kubelet_label if {
	found := rule.findings with input as {"pool": f.pool_with({"anyIdentity": false}), "kubeletLabels": ["pool"]}
	f.field(found, "evidence") == {["nodeSelector"]}
}

test_advice_says_who_sets_the_label if {
	found := rule.findings with input as {"pool": f.pool_with({"anyIdentity": false}), "kubeletLabels": ["pool"]}
	some fix in f.field(found, "fix")
	contains(fix.advice, "a kubelet refuses to start")
}

test_namespace_glob if {
	pool := f.pool_with({"anyIdentity": false})
	found := rule.findings with input as {"pool": pool, "kubeletLabels": [], "namespaceGlobs": ["pci-*"]}
	f.field(found, "evidence") == {["namespaces"]}
}

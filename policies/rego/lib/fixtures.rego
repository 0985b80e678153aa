# METADATA
# description: Inputs for the rules' tests, in the shape that the scanner sends.
package taint_auditor.fixtures

taint(key, value, effect) := {
	"key": key,
	"value": value,
	"effect": effect,
	"text": sprintf("%s=%s:%s", [key, value, effect]),
	"number": null,
	"lasting": true,
	"mistyped": [],
	"closest": {"effect": ""},
}

toleration(fields) := object.union(
	{
		"index": 0,
		"key": "",
		"operator": "Exists",
		"value": "",
		"effect": "",
		"seconds": null,
		"number": null,
		"text": "{...}",
		"resembles": [],
		"mistyped": [],
		"unknown": [],
		"closest": {"effect": "", "operator": ""},
	},
	fields,
)

guard := taint("vault", "only", "NoSchedule")

blanket := toleration({})

copied := toleration({"key": "vault"})

pool := {
	"name": "vault",
	"nodeSelector": [{"key": "pool", "operator": "In", "values": ["vault"]}],
	"selects": "pool=vault",
	"taints": [guard],
	"podSelector": [{"key": "vault", "operator": "Exists", "values": []}],
	"namespacePattern": "",
	"serviceAccountPattern": "",
	"anyIdentity": true,
	"confine": false,
	"allowEmpty": false,
	"builtIn": false,
}

pool_with(fields) := object.union(pool, fields)

inside(taints) := {"labels": {"pool": "vault"}, "taints": taints}

outside(taints) := {"labels": {}, "taints": taints}

stranger(fields) := object.union(
	{
		"labels": {},
		"namespace": "shop",
		"serviceAccount": "default",
		"tolerations": [],
		"state": "running",
		"daemon": false,
		"mirror": false,
	},
	fields,
)

member(fields) := stranger(object.union({"labels": {"vault": "yes"}}, fields))

field(findings, name) := {finding[name] | some finding in findings}

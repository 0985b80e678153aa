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
		"injectedBy": "",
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
	"anyIdentity": true,
	"confine": false,
	"allowEmpty": false,
	"builtIn": false,
	"family": false,
}

pool_with(fields) := object.union(pool, fields)

inside(taints) := {"relevantLabels": {"pool": "vault"}, "relevantTaints": taints, "unlabelledIn": []}

outside(taints) := {"relevantLabels": {}, "relevantTaints": taints, "unlabelledIn": []}

stranger(fields) := object.union(
	{
		"relevantLabels": {},
		"relevantTolerations": [],
		"relevantNodeSelector": {},
		"relevantAffinity": [],
		"namespaceAllowedBy": ["vault"],
		"accountAllowedBy": ["vault"],
		"exemptedInto": [],
		"unknownTo": [],
		"bare": false,
		"templated": false,
		"blanketAccepted": false,
		"setsNodeName": false,
		"tied": false,
		"tiedTo": null,
		"state": "running",
		"daemon": false,
		"static": false,
	},
	fields,
)

member(fields) := stranger(object.union({"relevantLabels": {"vault": "yes"}}, fields))

# An input of subject toleration or taint, for an entry that has no mistyped or unknown field.
written(fields) := object.union(
	{
		"mistyped": [],
		"unknown": {},
		"closestEffect": "",
		"closestOperator": "",
		"stored": false,
		"earlier": [],
		"mistake": null,
	},
	fields,
)

field(findings, name) := {finding[name] | some finding in findings}

apiVersion: v2
name: taint-auditor
description: Prove that restricted Kubernetes nodes run only what they should.
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"

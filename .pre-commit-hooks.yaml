- id: taint-auditor
  name: taint-auditor
  description: Audit the tolerations in manifests, and the taints in node templates.
  language: python
  # A whole folder, since templates refer to one another. `args` replaces the folder.
  entry: taint-auditor scan --format table
  args: [.]
  pass_filenames: false
  files: \.(ya?ml|json|tpl|env)$|Kustomization$

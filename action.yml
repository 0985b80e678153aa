name: taint-auditor
description: Check manifests and node templates for ways into restricted Kubernetes nodes.
branding: {icon: shield, color: blue}

inputs:
  paths:
    description: Files and folders, one on each line.
    default: .
  config:
    description: "The config file. Default: ./taint-auditor.yaml, else as for a scan without one."
    default: ""
  exclude:
    description: Globs to skip, one on each line.
    default: ""
  fetch:
    description: Let rendering fetch remote bases and charts, from whichever hosts the files name.
    default: "false"
  fail-on:
    description: critical, high, medium, low, blocked or never. An incomplete scan always fails.
    default: medium
  upload-sarif:
    description: Upload to code scanning, which needs the permission `security-events`.
    default: "true"
  category:
    description: Tells several scans of one repository apart in code scanning.
    default: taint-auditor

outputs:
  exit-code:
    description: 0 clean, 1 findings, 2 bad usage or input, 3 incomplete.
    value: ${{ steps.scan.outputs.exit-code }}
  reports:
    description: The folder with report.html, .csv, .json and .sarif.
    value: ${{ steps.scan.outputs.reports }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with: {python-version: "3.13", update-environment: false}

    - id: install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -I -m venv "$RUNNER_TEMP/taint-auditor"
        "$RUNNER_TEMP/taint-auditor/bin/pip" install --quiet \
          --constraint "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"

    # GitHub's own runners have both renderers. kubectl has kustomize built in.
    - id: renderers
      shell: bash
      run: |
        command -v kustomize || command -v kubectl || echo "kubectl=missing" >> "$GITHUB_OUTPUT"
        command -v helm || echo "helm=missing" >> "$GITHUB_OUTPUT"
    - if: steps.renderers.outputs.kubectl == 'missing'
      uses: azure/setup-kubectl@v4
      with: {version: v1.34.3}
    - if: steps.renderers.outputs.helm == 'missing'
      uses: azure/setup-helm@v4
      with: {version: v3.19.0}

    - id: scan
      shell: bash
      env:
        PATHS: ${{ inputs.paths }}
        CONFIG: ${{ inputs.config }}
        EXCLUDE: ${{ inputs.exclude }}
        FETCH: ${{ inputs.fetch }}
        FAIL_ON: ${{ inputs.fail-on }}
      run: |
        program="$RUNNER_TEMP/taint-auditor/bin/taint-auditor"
        reports=$(mktemp -d "$RUNNER_TEMP/reports.XXXXXX")
        flags=("--fail-on=$FAIL_ON" "--output-dir=$reports" ${CONFIG:+"--config=$CONFIG"})
        if [ "$FETCH" = true ]; then flags+=(--fetch); fi
        paths=()
        while read -r line; do flags+=(${line:+"--exclude=$line"}); done <<< "$EXCLUDE"
        while read -r line; do paths+=(${line:+"$line"}); done <<< "$PATHS"
        # A name in a manifest must not be taken for a command to the runner.
        resume=$(od -An -N16 -tx /dev/urandom | tr -d ' ')
        echo "::stop-commands::$resume"
        code=0
        # Without a path, it would scan whichever cluster the runner can reach.
        "$program" scan "${flags[@]}" -- "${paths[@]:-.}" 2>&1 || code=$?
        echo "::$resume::"
        printf 'exit-code=%s\nreports=%s\n' "$code" "$reports" >> "$GITHUB_OUTPUT"
        if [ -f "$reports/report.json" ]; then
          "$program" report "$reports/report.json" --format=markdown >> "$GITHUB_STEP_SUMMARY" 2> /dev/null || true
          "$program" report "$reports/report.json" --format=sarif > "$reports/report.sarif" 2> /dev/null || true
        fi

    # An incomplete scan would close the alerts that it missed.
    - if: inputs.upload-sarif == 'true' && (steps.scan.outputs.exit-code == '0' || steps.scan.outputs.exit-code == '1')
      uses: github/codeql-action/upload-sarif@v4
      with:
        sarif_file: ${{ steps.scan.outputs.reports }}/report.sarif
        category: ${{ inputs.category }}

    - id: verdict
      shell: bash
      env:
        CODE: ${{ steps.scan.outputs.exit-code }}
      run: exit "${CODE:-3}"

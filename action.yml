name: ortmem
description: Measures an application's memory, and fails a pull request that makes it worse than its base branch.

inputs:
  command:
    description: What follows `ortmem`, such as `app dist --click '#embed' --wait-for '#done'`. It is split as a shell would, and nothing in it is expanded. The default runs the checks of ortmem.toml.
    default: check
  name:
    description: Tells apart several measurements in one repository.
    default: memory

outputs:
  results:
    description: The results folder.
    value: ${{ steps.measure.outputs.results }}
  status:
    description: What ortmem exited with.
    value: ${{ steps.measure.outputs.status }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.12"
        update-environment: false

    - id: install
      name: Install ortmem and a browser
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        if [ "$RUNNER_OS" = Windows ]; then tool=Scripts/python.exe; else tool=bin/python; fi
        tool="$RUNNER_TEMP/ortmem-tool/$tool"
        if ! "$tool" -m ortmem --version 2> /dev/null; then
          "$PYTHON" -m venv "$RUNNER_TEMP/ortmem-tool"
          "$tool" -m pip install --quiet "$GITHUB_ACTION_PATH"
        fi
        "$tool" -m ortmem setup
        echo "python=$tool" >> "$GITHUB_OUTPUT"

    - id: base
      name: Find the base branch
      shell: bash
      env:
        # A merge queue has no base_ref of its own, and names its base with refs/heads/ before it.
        PROPOSED_FOR: ${{ github.base_ref || github.event.merge_group.base_ref }}
        OWN: ${{ github.ref_name }}
      run: |
        branch="${PROPOSED_FOR#refs/heads/}"
        echo "branch=${branch:-$OWN}" >> "$GITHUB_OUTPUT"
        echo "proposed_for=$branch" >> "$GITHUB_OUTPUT"

    - id: restore
      name: Get the base branch's results
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/ortmem/${{ inputs.name }}/base
        key: ortmem:${{ inputs.name }}:${{ steps.base.outputs.branch }}:${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
        restore-keys: "ortmem:${{ inputs.name }}:${{ steps.base.outputs.branch }}:"

    - id: measure
      name: Measure, and compare with them
      shell: bash
      env:
        COMMAND: ${{ inputs.command }}
        PYTHON: ${{ steps.install.outputs.python }}
        PYTHONUTF8: "1"
        PROPOSED_FOR: ${{ steps.base.outputs.proposed_for }}
        FOLDER: ${{ runner.temp }}/ortmem/${{ inputs.name }}
      run: '"$PYTHON" "$GITHUB_ACTION_PATH/packages/action/measure.py"'

    - name: Keep these results for the pull requests to come
      if: steps.measure.outputs.is_a_baseline == 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/ortmem/${{ inputs.name }}/base
        key: ortmem:${{ inputs.name }}:${{ github.ref_name }}:${{ github.sha }}

    - uses: actions/upload-artifact@v4
      with:
        name: ortmem-${{ inputs.name }}
        path: ${{ steps.measure.outputs.results }}
        if-no-files-found: ignore

    - id: conclude
      name: Fail if memory got worse
      shell: bash
      env:
        STATUS: ${{ steps.measure.outputs.status }}
      run: exit "$STATUS"

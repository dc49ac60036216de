name: Rowgate
description: Check the data in a repository against its contracts, and mark the bad lines.
branding: {icon: check-square, color: green}

inputs:
  data:
    description: A folder, a file, a Data Package or a contract. By default, everything in the repository.
    default: ""
  contract:
    description: The contract, if the data does not have its own.
    default: ""
  changed-since:
    description: A git commit. Tables that are as they were then are not checked.
    default: ""
  html:
    description: A file for the report as a web page.
    default: ""
  workbook:
    description: An .xlsx file for the rejected rows.
    default: ""
  badge:
    description: A file for the verdict as an SVG badge.
    default: ""
  arguments:
    description: Other arguments of `rowgate check`, one on each line, like --skip=amount.maximum
    default: ""
  extras:
    description: The extras to install, like postgres,duckdb
    default: duckdb

outputs:
  status:
    description: passed, warned, failed or error
    value: ${{ steps.check.outputs.status }}
  report:
    description: The path of the JSON report.
    value: ${{ steps.check.outputs.report }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v7
      with: {python-version: "3.15", update-environment: false}
    - id: check
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/check.sh"
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        INPUT_DATA: ${{ inputs.data }}
        INPUT_CONTRACT: ${{ inputs.contract }}
        INPUT_CHANGED_SINCE: ${{ inputs.changed-since }}
        INPUT_HTML: ${{ inputs.html }}
        INPUT_WORKBOOK: ${{ inputs.workbook }}
        INPUT_BADGE: ${{ inputs.badge }}
        INPUT_ARGUMENTS: ${{ inputs.arguments }}
        INPUT_EXTRAS: ${{ inputs.extras }}

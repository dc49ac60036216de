name: Data
on: [push, pull_request]
permissions: {contents: read}
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with: {fetch-depth: 0}
      - uses: OWNER/rowgate@main
        with:
          changed-since: ${{ github.event.pull_request.base.sha }}
          html: out/report.html
          workbook: out/rejected.xlsx
      - uses: actions/upload-artifact@v7
        if: failure()
        with: {name: data-report, path: out}

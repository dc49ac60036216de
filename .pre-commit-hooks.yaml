- id: rowgate
  name: rowgate
  description: Check every Data Package and *.rowgate.yaml in the repository.
  language: python
  entry: rowgate check
  # A change to any file can break a table, and so can deleting one.
  pass_filenames: false
  always_run: true

from rowgate.cli import program

raise SystemExit(program())

check-data:
  image: python:3.15
  script:
    - pip install "git+$ROWGATE_REPOSITORY"
    - rowgate check --format junit=out/report.xml --html out/report.html
  artifacts:
    when: always
    paths: [out]
    reports: {junit: out/report.xml}

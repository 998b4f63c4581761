version: 2
project_name: hailring

builds:
  - main: ./cmd/node
    binary: hailring
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version=v{{ .Version }}+{{ .ShortCommit }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    files: [LICENSE, README.md, CHANGELOG.md, CONTRIBUTING.md, docs/*, examples/tariffs/*, deploy/alerts.yml, deploy/hailring.env, deploy/hailring.service]

checksum:
  name_template: checksums.txt

# This builds the archives, and publishes nothing.
release:
  disable: true

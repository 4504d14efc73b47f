version: "2"
run:
  timeout: 15m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    staticcheck:
      dot-import-whitelist: [github.com/onsi/gomega]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]

version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    staticcheck:
      dot-import-whitelist: [github.com/onsi/gomega]
  exclusions:
    presets: [std-error-handling]
    rules:
      # Management clusters that serve only v1beta1 are supported.
      - linters: [staticcheck]
        path: ^internal/(capi|management)/
        text: 'SA1019: .*v1beta1'
formatters:
  enable: [gofmt]

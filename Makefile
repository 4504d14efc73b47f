# Tools are built or installed into .tools on first use.
TOOLS := $(CURDIR)/.tools/bin
CONTROLLER_GEN := $(TOOLS)/controller-gen
GOLANGCI_LINT := $(CURDIR)/.tools/lint/bin/golangci-lint
# A cache shared with another checkout reports that checkout's paths, which the exclusions do not match.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/lint-cache
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)

.DEFAULT_GOAL := build
.PHONY: build test test-unit generate lint

build:
	go build -ldflags '-X main.version=$(VERSION)' -o bin/remora ./cmd/remora

test:
	go test -timeout 30m $(TESTFLAGS) ./...

test-unit:
	go test $(TESTFLAGS) ./api/... ./controllers/... ./internal/... ./remote/... ./test/model/...

generate: $(CONTROLLER_GEN)
	go generate ./internal/action
	$(CONTROLLER_GEN) object paths=./api/...
	$(CONTROLLER_GEN) crd paths=./api/v1alpha1 output:crd:dir=config/crd/bases
	$(CONTROLLER_GEN) rbac:roleName=remora-manager paths=./cmd/... paths=./controllers/... paths=./internal/... output:rbac:dir=config/rbac
	$(MAKE) chart
	go generate ./...

lint: $(GOLANGCI_LINT)
	go vet ./...
	$(GOLANGCI_LINT) run --allow-serial-runners ./...
	go -C hack vet ./...
	cd hack && $(GOLANGCI_LINT) run --allow-serial-runners ./...

$(GOLANGCI_LINT):
	micromamba create --yes --quiet --prefix $(CURDIR)/.tools/lint --channel conda-forge golangci-lint=2.12.2

$(CONTROLLER_GEN):
	GOBIN=$(TOOLS) go install sigs.k8s.io/controller-tools/cmd/controller-gen@v0.21.0

include $(wildcard make/*.mk)

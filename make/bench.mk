.PHONY: bench soak

# Flags: make bench BENCHFLAGS=--help
bench: build
	go build -o bin/ ./test/bench ./test/bench/clustercache
	REMORA_BIN=bin/remora bin/bench --clustercache=bin/clustercache --output=bin/bench.json $(BENCHFLAGS)

SOAK_CLUSTERS ?= 500
SOAK_DURATION ?= 10m
SOAK_SEED ?= 1

# TESTFLAGS=-race puts the manager under the race detector too. Every wait of the soak has its own limit.
soak:
	go test -count=1 -v -timeout=0 $(TESTFLAGS) ./test/soak -args -clusters=$(SOAK_CLUSTERS) -duration=$(SOAK_DURATION) -seed=$(SOAK_SEED)

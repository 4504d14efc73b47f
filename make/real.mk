.PHONY: test-real

# Breaks the Cluster that CLUSTER names, in the management cluster of KUBECONFIG. See docs/testing.md.
test-real: build
	$(if $(CLUSTER),,$(error Set CLUSTER=namespace/name; see docs/testing.md))
	go test -count=1 -v -timeout=0 -run '^TestRancher$$' $(TESTFLAGS) ./test/real -args \
		-cluster='$(CLUSTER)' -scenarios='$(SCENARIOS)' -remora='$(CURDIR)/bin/remora' -manager-flags='$(MANAGER_FLAGS)'

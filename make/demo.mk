.PHONY: demo

# KEEP=1 leaves the lab up until Ctrl-C. SCENE=web plays only the scene of that cluster.
demo:
	go build -o bin/demo ./test/demo
	@exec bin/demo $(if $(filter-out 0,$(KEEP)),-keep) -scene='$(SCENE)'

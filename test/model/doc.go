// Package model runs the real engine in a simulated world, on a fake clock, under an oracle that knows the world's true state.
// TestEveryWrite has each write of each repair fail, lose its answer, and be the last before a crash. TestDrawn draws
// damage, rivals, outages and lagging caches from a seed. Reads take no time and all clocks agree. The reconciler, the
// connection pool and the command line are left to test/e2e.
//
// To see that it can fail, make one of these edits, and run TestDrawn: judge does not ask lastWriteMade, ApplyAll does
// not ask mayGoOn, or take gives Brake.admit no findings.
//
//	world, store, cluster          the management cluster, and the clock
//	child, pods, rancher, fleet    stand-ins for what reacts to a write, built on test/upstream
//	damage, spell, request         what can go wrong: once, for a while, and with one write
//	process, clients               the engine and its connections; no other file imports the product's code
//	oracle_*                       what must hold
//	drawn, sweep, faults           the tests
package model

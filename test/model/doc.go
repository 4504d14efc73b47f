// Package model runs the real engine in a simulated world, on a fake clock, under an oracle. docs/model-test.md
// says what it draws and asserts.
//
//	world, store, cluster          the management cluster, and the clock
//	child, rancher, fleet          stand-ins for what reacts to a write
//	damage, spell, request         what can go wrong: once, for a while, and with one write
//	process, clients               the engine and its connections; no other file imports the product's code
//	oracle_*                       what must hold
//	drawn, sweep, faults           the tests
package model

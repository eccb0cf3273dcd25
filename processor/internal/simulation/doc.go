// Package simulation runs one table's life against a plain model, thousands of
// times: records, drift, commands, faults and changes of owner, all drawn from a
// seed. The members are real, down to the sink's interface. The broker, the
// warehouse and the clock are simulated, so a run takes milliseconds.
//
//	go test ./processor/internal/simulation -first-seed 4711 -seeds 1
//
// A seed fixes every choice of the simulation, but not which of two goroutines
// that are due at one instant goes first. A run that fails prints its story.
package simulation

// Package sim is simulated confidential hardware, for tests, demos and
// development. It protects nothing.
//
// It emits the vendors' real wire formats, so the real verifiers run on it with
// no special case. Its certificates lead to roots of its own, whose names say
// that they are simulated, and which no policy trusts unless it lists their pins.
//
// Every key is derived from a seed, so separate processes that share a seed
// agree on the roots and on each named chip. Whoever knows the seed can forge
// any evidence under those roots.
package sim

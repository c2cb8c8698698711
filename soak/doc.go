// Package soak tests real clients that push through the gate while collections run in a loop and processes are killed.
// Its tests have the build tag e2e, and the one on a bucket also faults. They need no cluster, and run for $SOAK_DURATION.
// It is not meant for other programs.
package soak

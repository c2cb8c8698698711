// Package soak has real clients push through the gate while collections loop, and processes die.
// Its tests carry the build tag e2e, need no cluster, and share out $SOAK_DURATION.
package soak

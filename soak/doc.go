// Package soak tests real clients that push through the gate while collections run in a loop and processes are killed.
// Its tests have the build tag e2e, need no cluster, and together run for $SOAK_DURATION. It is not meant for other
// programs.
package soak

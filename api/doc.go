// Package api holds Drydock's public names and the JSON of its requests and results.
// It imports only the standard library.
package api

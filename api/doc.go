// Package api defines the names of Drydock's workflows, signals and queries, and the JSON of their requests and
// results. It is meant for use by other programs, and imports only the standard library.
package api

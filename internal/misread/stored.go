package misread

import "github.com/drydock-ops/drydock/api"

// KeepBlankLists does nothing, because a request with a blank list is no longer accepted.
func KeepBlankLists([]byte, []api.Retention) {}

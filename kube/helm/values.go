package helm

import (
	"bytes"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
)

// Values are those that a user has set for a release, without the chart's defaults.
type Values = map[string]any

// ParseValues reads the text of a values file, as the helm command does.
func ParseValues(text []byte) (Values, error) { return loader.LoadValues(bytes.NewReader(text)) }

// Merge lays the second values over the first. Mappings are merged, and anything else is replaced. Neither is changed.
func Merge(under, over Values) Values { return loader.MergeMaps(under, over) }

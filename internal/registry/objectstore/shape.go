package objectstore

import "github.com/drydock-ops/drydock/internal/registry/layout"

var parseLink = layout.ParseLinkName

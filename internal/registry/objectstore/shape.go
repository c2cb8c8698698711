package objectstore

import "github.com/drydock-ops/drydock/internal/registry/layout"

const currentLink = layout.CurrentLink

var parseLink = layout.ParseLinkName

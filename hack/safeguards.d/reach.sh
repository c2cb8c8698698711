# shellcheck shell=bash
unit "reach: a cluster that cannot be asked" cmd/drydock/internal/cli/connect.go 's/case !errors.Is\(err, errNoRelease\):/case !errors.Is(err, errNoRelease) \&\& api.CauseOf(err) != api.CauseRefused:/' ./cmd/drydock/internal/cli ThisMachineIsNotTried
unit "reach: a named cluster" cmd/drydock/internal/cli/connect.go 's/case s.namesRelease\(\):/case false:/' ./cmd/drydock/internal/cli ThisMachineIsNotTried
unit "reach: several releases" cmd/drydock/internal/cli/release.go 's/case len\(found\) == 1:/case len(found) >= 1:/' ./cmd/drydock/internal/cli ThisMachineIsNotTried
unit "reach: an address beside a release" cmd/drydock/internal/cli/connect.go 's/return s.connectAndCheck\(ctx, given\)/return s.connectAt(ctx, given)/' ./cmd/drydock/internal/cli AnAddressBesideARelease
unit "reach: the UI's host" cmd/drydock/internal/cli/ui.go 's/host != "127.0.0.1" &&/host == "" \&\&/' ./cmd/drydock/internal/cli UIListensOnLoopback
unit "reach: a rare release in a plan" internal/registry/tagkind/tagkind.go 's/k.pattern\); i >= 0/k.pattern); i < -1/' ./internal/registry/tagkind OneReleaseIsNotHidden

package objectstore

import (
	"context"
	"errors"
	"time"

	"github.com/rs/zerolog"

	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// gate is a Store whose requests write claims.
type gate struct {
	*Store
	claimer *claimer
	// log reports at most one problem a minute.
	log zerolog.Logger
}

// OpenGate refuses a wrong bucket or wrong credentials. Any other failure may pass, so it is only logged.
func (s *Store) OpenGate(log zerolog.Logger) (store.Gate, error) {
	ctx := context.Background()
	s.patience = gatePatience
	if err := s.ready(ctx); err != nil {
		return nil, err
	}
	tree, err := s.listDir(ctx, layout.Tree)
	if refused := s.driver.Misconfigured(err); refused != nil {
		return nil, refused
	}
	if err == nil && len(tree.dirs) == 0 {
		log.Warn().Msgf("%s has no %s yet; unless the registry is new, the root is wrong: %s", s.Path(""), layout.Tree, s.suggestRoot(ctx))
	}
	if s.marker, err = s.announce(ctx, roleGate); err != nil {
		log.Warn().Err(err).Msg("cannot write to the bucket; until that succeeds, pushes are refused and collections do not see this gate")
	}
	g := &gate{Store: s, log: log.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute})}
	g.claimer = s.startClaimer(gateClaim, func(err error) {
		g.log.Warn().Err(err).Msg("cannot write claims, so pulls are not being recorded and pushes may be refused")
	})
	return g, nil
}

// LocalSize returns 0, because finding a size would take a request.
func (*gate) LocalSize(layout.Digest) int64 { return 0 }

func (g *gate) Begin() store.Claim { return &requestClaim{claimer: g.claimer, log: g.log} }

func (g *gate) Close() error { return errors.Join(g.claimer.stop(), g.Store.Close()) }

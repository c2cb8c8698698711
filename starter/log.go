package starter

import (
	"context"
	"crypto/ecdh"
	"crypto/hpke"
	"io"
	"time"

	"github.com/drydock-ops/drydock/api"
)

// Log returns the last api.MaxLogBytes of the log of an operation's executor, also after its pod is gone.
func (c *Client) Log(ctx context.Context, id string) ([]byte, error) {
	if err := api.ValidateID(id); err != nil {
		return nil, err
	}
	key, err := newLogKey()
	if err != nil {
		return nil, err
	}
	sealed, err := Call[[]byte](ctx, c, api.WorkflowGetLog, api.LogRequest{ID: id, PublicKey: key.PublicKey().Bytes()})
	if err != nil {
		return nil, err
	}
	return openLog(key, sealed)
}

// FollowLog copies the log of an operation's executor to w as it is written, until the operation ends, or needs attention
// after its executor has ended. It keeps going while the workers or Temporal restart. If waiting is not nil, FollowLog tells
// it each new reason why nothing can be read.
func (c *Client) FollowLog(ctx context.Context, id string, w io.Writer, waiting func(reason string)) error {
	if err := c.awaitOpened(ctx, id); err != nil {
		return err
	}
	key, err := newLogKey()
	if err != nil {
		return err
	}
	var told string
	for request := (api.FollowLogRequest{ID: id, PublicKey: key.PublicKey().Bytes()}); ; {
		part, err := Call[api.LogPart](ctx, c, api.WorkflowFollowLog, request)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err == nil:
			request.After = &part.Next
			if err := copyLog(w, key, part.Sealed); err != nil || part.Done {
				return err
			}
		case request.After == nil || api.AsError(err).Cause != api.CauseFailed:
			return err
		default:
			part.Waiting = "retrying after this error: " + err.Error()
		}
		if waiting != nil && part.Waiting != "" && part.Waiting != told {
			waiting(part.Waiting)
		}
		told = part.Waiting
		if !part.More {
			sleep(ctx, time.Second) // Each part costs a workflow, so lines are left to gather.
		}
	}
}

// awaitOpened returns once an operation that was only just started is in the ledger.
func (c *Client) awaitOpened(ctx context.Context, id string) error {
	for {
		result, err := c.Status(ctx, id)
		// The status has a target as soon as the worker has read the request.
		if err != nil || result.Step != api.StepStart || result.Target != "" {
			return err
		}
		sleep(ctx, 250*time.Millisecond)
	}
}

func newLogKey() (hpke.PrivateKey, error) { return hpke.DHKEM(ecdh.X25519()).GenerateKey() }

func openLog(key hpke.PrivateKey, sealed []byte) ([]byte, error) {
	return hpke.Open(key, hpke.HKDFSHA256(), hpke.AES128GCM(), nil, sealed)
}

func copyLog(w io.Writer, key hpke.PrivateKey, sealed []byte) error {
	text, err := openLog(key, sealed)
	if err == nil {
		_, err = w.Write(text)
	}
	return err
}

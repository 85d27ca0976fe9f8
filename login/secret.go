package login

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/seal"
	"github.com/weir/weir/internal/store"
)

const (
	minSecretLength = 16
	// A secret's mark is renewed several times within its life.
	markTTL     = time.Minute
	markRenewal = markTTL / 4
)

// ErrOtherSecret means that an instance on the same store has a different secret.
var ErrOtherSecret = errors.New("another instance on this store has a different secret: " +
	"give them all the same one; to change it, stop them all and wait a minute")

func checkSecret(secret []byte) error {
	if len(secret) < minSecretLength {
		return fmt.Errorf("the secret has %d bytes: use at least %d random ones, such as the output of `openssl rand -hex 32`", len(secret), minSecretLength)
	}
	return nil
}

// ShareSecret returns [ErrOtherSecret] if a running instance on the store has another
// secret: the two would count apart, and each would allow a whole budget. Otherwise it
// keeps a keyed mark of the secret in the store until ctx ends. A difference that
// comes to light later, as after an outage, goes to the logger, which may be nil.
func ShareSecret(ctx context.Context, st weir.Store, secret []byte, logger *slog.Logger) error {
	if err := checkSecret(secret); err != nil {
		return err
	}
	key, err := seal.ForGuard(secret, "")
	if err != nil {
		return err
	}
	limit, err := st.Bind(store.Spec{Name: "login/secret", Rule: algo.RecordRule})
	if err != nil {
		return err
	}
	sum := key.Sum(forName, nil, "")
	mark := present + string(sum[:])
	if err := renewMark(ctx, limit, mark); err != nil {
		return err
	}
	go func() {
		for renewals := time.Tick(markRenewal); ; {
			select {
			case <-ctx.Done():
				return
			case <-renewals:
			}
			if err := renewMark(ctx, limit, mark); err != nil && ctx.Err() == nil {
				cmp.Or(logger, slog.Default()).Error("logins are not counted together", "error", err)
			}
		}
	}()
	return nil
}

func renewMark(ctx context.Context, limit *store.Limit, mark string) error {
	ops := []store.Op{{Limit: limit, Key: "mark", Verb: store.Swap, Old: mark, Value: mark, TTL: markTTL}}
	for {
		outcome, err := store.Apply(ctx, ops)
		switch found := ops[0].Found; {
		case errors.Is(err, store.ErrUnavailable): // the next renewal will tell
			return nil
		case err != nil || outcome.Admitted:
			return err
		case found != "" && found != mark:
			return ErrOtherSecret
		default:
			ops[0].Old = found
		}
	}
}

package main

import (
	"fmt"
	"time"

	"github.com/weir/weir/bench/internal/rig"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/memory"
	"github.com/weir/weir/login"
)

const inventedNames = 1_000_000

// flood fails a million invented names from as many addresses, with room for them all
// and with little, while a known device logs in after every thousand.
func flood(s *rig.Suite) error {
	if !s.Wants("flood") {
		return nil
	}
	rig.Header("A million invented names: cap per table", "Counted", "Refused", "µs each", "Largest table", "All tables", "Known-device logins")
	for _, memoryCap := range []int64{store.DefaultMaxBytes, 8 << 20} {
		if err := floodAt(memoryCap); err != nil {
			return err
		}
	}
	return nil
}

func floodAt(memoryCap int64) error {
	st := memory.New(memory.Options{})
	g, err := login.New("app", login.Options{Store: st, Secret: secret, MemoryCap: memoryCap})
	if err != nil {
		return err
	}
	owner := user(inventedNames)
	if owner.Device, err = attempt(g, owner, login.Stranger, login.Success); err != nil {
		return err
	}

	counted, logins, start := 0, 0, time.Now()
	for n := range inventedNames {
		a, err := g.Begin(ctx, user(n))
		if err == nil && a.Verdict == login.Allow {
			counted++
			_, err = a.Finish(ctx, login.Failure)
		}
		if err == nil && n%1000 == 999 {
			logins++
			_, err = attempt(g, owner, login.KnownDevice, login.Success)
		}
		if err != nil {
			return err
		}
	}
	elapsed := time.Since(start)

	var largest, total int64
	for _, table := range st.Stats() {
		if table.Bytes > memoryCap {
			return fmt.Errorf("%s holds %d bytes, over its cap", table.Name, table.Bytes)
		}
		largest, total = max(largest, table.Bytes), total+table.Bytes
	}
	mebibytes := func(n int64) string { return fmt.Sprintf("%.0f MiB", float64(n)/(1<<20)) }
	rig.Row(mebibytes(memoryCap), counted, inventedNames-counted, fmt.Sprintf("%.2f", elapsed.Seconds()*1e6/inventedNames),
		mebibytes(largest), mebibytes(total), fmt.Sprintf("%d of %d", logins, inventedNames/1000))
	return nil
}

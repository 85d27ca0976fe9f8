package main

import (
	"fmt"
	"os"
	"time"

	"github.com/weir/weir/bench/internal/rig"
)

// starting times a gateway from its launch until a request passes, and from a change
// of its file until a new route answers.
func (r race) starting() error {
	type gateway struct {
		name     string
		services int
		command  func(services int) command
	}
	var all []gateway
	for _, services := range []int{3, 1000} {
		all = append(all,
			gateway{"Traefik", services, func(n int) command {
				return traefik(n, "--providers.providersthrottleduration=0")
			}},
			gateway{"Weir", services, func(n int) command { return weir(n, "none", "") }})
	}
	type times struct{ start, reload time.Duration }
	results, err := rig.Alternate(r.Suite, len(all), func(i int) (t times, err error) {
		g, addr := all[i], rig.FreeAddr()
		args, began := g.command(g.services)(&r, addr), time.Now()
		process, err := r.Start(rig.AnyCore, addr, args...)
		if err != nil {
			return t, err
		}
		defer process.Stop()
		if err := r.awaitRoute(fmt.Sprintf("http://%s/service%d/", addr, g.services)); err != nil {
			return t, err
		}
		t.start = time.Since(began)
		g.command(g.services+1)(&r, addr) // writes the file again
		began = time.Now()
		err = r.awaitRoute(fmt.Sprintf("http://%s/service%d/", addr, g.services+1))
		t.reload = time.Since(began)
		return t, err
	}, func(t times) float64 { return (t.start + t.reload).Seconds() })
	if err != nil {
		return err
	}
	rig.Header(r.name, "Routes and limits", "Launch to first answer", "Changed file to new route")
	for i, t := range results {
		rig.Row(all[i].name, all[i].services, t.start.Round(time.Millisecond), t.reload.Round(time.Millisecond))
	}
	return nil
}

// publish replaces a gateway's file in one step, and returns its path.
func (r *race) publish(addr, text string) string {
	draft := r.File(fileName(addr)+".yaml.new", text)
	path := draft[:len(draft)-len(".new")]
	if err := os.Rename(draft, path); err != nil {
		panic(err)
	}
	return path
}

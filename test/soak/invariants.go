package soak

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	eventsv1 "k8s.io/api/events/v1"

	"github.com/remora/remora/test/bench/rig"
	"github.com/remora/remora/test/lab"
	"github.com/remora/remora/test/lab/kube"
	"github.com/remora/remora/test/lab/rancher"
)

// baseline is the manager at rest, before any fault.
type baseline struct {
	rig.Usage
	peakResident float64
}

// What may remain: idle connections to Rancher, Events that wait to be merged, and each child's TLS and
// HTTP/2 buffers, which keep the size of the largest burst that they have held.
const (
	spareGoroutines = 30
	spareFiles      = 12
	spareBytes      = 6 << 20
	spareShare      = 0.15
)

func (r *Run) takeBaseline(ctx context.Context) (b baseline, err error) {
	if err := errors.Join(rig.Until(ctx, r.members, rig.FullyWatched), rig.Quiet(ctx, r.manager.PID(), 0.1)); err != nil {
		return b, err
	}
	if b.peakResident, err = rig.PeakResident(r.manager.PID()); err != nil {
		return b, err
	}
	b.Usage, err = r.manager.Usage(ctx)
	return b, err
}

// Finish checks what must hold at the end, and says how the manager compares with its baseline.
func (r *Run) Finish(ctx context.Context) (summary string, err error) {
	err = errors.Join(r.stopChurn(), r.settle(ctx), rig.Until(ctx, r.members, func(m *rig.Member) error {
		if n := m.Sim.Watches(); n != rig.WatchedObjects {
			return fmt.Errorf("the child has %d watches, and had %d", n, rig.WatchedObjects)
		}
		return oneConnection(m)
	}))
	// A large fleet's Events take minutes to send, and client-go remembers each for up to twelve more.
	err = errors.Join(err, r.noCredentials(ctx), rig.Poll(ctx, rig.Patience(len(r.members)), func() error {
		now, err := r.manager.Usage(ctx)
		was := r.baseline
		summary = fmt.Sprintf("goroutines %d, then %d; open files %d, then %d; live memory %.1f MiB, then %.1f",
			was.Goroutines, now.Goroutines, was.Files, now.Files, was.Live/(1<<20), now.Live/(1<<20))
		if err == nil && (now.Goroutines > was.Goroutines+spareGoroutines || now.Files > was.Files+spareFiles ||
			now.Live > was.Live*(1+spareShare)+spareBytes) {
			return errors.Join(errors.New("the manager is not back at its baseline: "+summary), rig.Sleep(ctx, time.Second))
		}
		return err
	}))
	if peak, err := rig.PeakResident(r.manager.PID()); err == nil {
		summary += fmt.Sprintf("; peak resident %.0f MiB, then %.0f", r.baseline.peakResident, peak)
	}
	for _, m := range r.managers {
		err = errors.Join(err, m.Race())
	}
	return summary, err
}

func oneConnection(m *rig.Member) error {
	if n := m.Sim.Connections(); n != 1 {
		return fmt.Errorf("the child has %d connections", n)
	}
	return nil
}

// noStrayWrites fails on a write to a child or a Rancher cluster that the fault did not damage.
func (r *Run) noStrayWrites(management, realChild kube.Mark) error {
	managementWrites, err := management.Writes(lab.RemoraUser)
	realWrites, realErr := realChild.Writes(lab.RemoraUser)
	errs := []error{err, realErr}
	if !r.realDamaged && len(realWrites) > 0 {
		errs = append(errs, fmt.Errorf("the healthy real child was written to: %v", realWrites))
	}
	mayChange := map[string]bool{r.real.Rancher.ID: r.realDamaged}
	for _, m := range r.members {
		mayChange[m.Rancher.ID] = slices.Contains(r.damaged, m)
		if n := m.Activity().Writes; n > 0 && !mayChange[m.Rancher.ID] {
			errs = append(errs, fmt.Errorf("the healthy child of %s had %d writes", m.Key(), n))
		}
	}
	for _, w := range managementWrites {
		own := slices.Contains([]string{"rancherimports", "events", "leases"}, w.Resource)
		if !own && (w.Group != rancher.V3.Group || !mayChange[w.Name]) {
			errs = append(errs, fmt.Errorf("a write to the management cluster repairs nothing: %s", w))
		}
	}
	return errors.Join(errs...)
}

// noCredentials searches all that the managers have published.
func (r *Run) noCredentials(ctx context.Context) error {
	var events eventsv1.EventList
	statuses, statusErr := r.fleet.Statuses(ctx)
	metrics, metricsErr := r.manager.Get(ctx, "/metrics")
	errs := []error{statusErr, metricsErr, r.fleet.Client.List(ctx, &events)}

	texts := map[string]string{"the statuses": fmt.Sprint(statuses), "the events": events.String(), "the metrics": string(metrics)}
	for _, m := range r.managers {
		texts[filepath.Base(m.LogFile)] = m.Log()
	}
	credentials := append(r.fleet.Credentials(), r.real.Token, r.real.Rancher.Token(rancher.SystemToken))
	for name, text := range texts {
		if at := findAny(text, credentials); at >= 0 {
			errs = append(errs, fmt.Errorf("there is a credential in %s, after %q", name, text[max(0, at-200):at]))
		}
	}
	return errors.Join(errs...)
}

// findAny returns where one of the credentials starts, plain or in base64, or -1. Its start is enough.
func findAny(text string, credentials []string) int {
	const start = 16
	starts := map[string]bool{}
	for _, credential := range credentials {
		starts[credential[:start]], starts[base64.StdEncoding.EncodeToString([]byte(credential))[:start]] = true, true
	}
	for i := 0; i+start <= len(text); i++ {
		if starts[text[i:i+start]] {
			return i
		}
	}
	return -1
}

package model

import (
	"context"
	"fmt"
	"slices"
	"time"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/capi"
	"github.com/remora/remora/internal/engine"
	"github.com/remora/remora/internal/observe"
	"github.com/remora/remora/internal/repair"
	"github.com/remora/remora/internal/target"
)

const (
	verifyInterval = 10 * time.Minute
	// maxPasses is far above what any cluster needs in a run. More is a loop.
	maxPasses = 1500
)

// process is one Remora: the real engine, and a worker for each cluster that runs a pass when a manager would.
type process struct {
	w      *world
	name   string
	engine *engine.Engine
	cancel context.CancelFunc
	due    []chan struct{}
	// watches has, for each cluster, what its last pass asked to be woken by.
	watches map[*cluster]watch
	// cache is its copy of the management cluster, which lags.
	cache             *store
	dead, interrupted bool
}

type watch struct {
	child   *child
	objects []string
}

// pass is one call of Engine.Pass.
type pass struct {
	name    string
	began   time.Time
	process *process
	cluster *cluster
	// look is the truth at the instant when it read the child.
	look look
	// announced is the repairs that it has begun or gone on with, as it stored them.
	announced []v1alpha1.Repair
}

type passKey struct{}

func passOf(ctx context.Context) *pass { return ctx.Value(passKey{}).(*pass) }

func (w *world) startProcess(name string) {
	ctx, cancel := context.WithCancel(context.Background())
	p := &process{w: w, name: name, cancel: cancel, watches: map[*cluster]watch{}, cache: w.management.snapshot()}
	for range w.all {
		p.due = append(p.due, make(chan struct{}, 1))
	}
	var err error
	p.engine, err = engine.New(ctx, engine.Setup{
		Flags:        repair.Flags{Mode: v1alpha1.ModeObserve},
		Limits:       repair.Limits{ConfirmTimeout: 5 * time.Minute, ConfirmAfter: 20 * time.Second, MaxRepairs: w.maxRepairs},
		Settings:     observe.Settings{ImportGrace: 2 * time.Minute, StuckAfter: 2 * time.Minute},
		RepairWindow: w.window, RetryRate: 10,
	}, p.managementClients(), web{w})
	utilruntime.Must(err)
	p.engine.Observer.Meter.Follow(ctx, func(key client.ObjectKey) {
		p.wake(w.all[slices.IndexFunc(w.all, func(c *cluster) bool { return c.name == key.Name })])
	})
	w.running = append(w.running, p)
	w.logf("%s starts", name)
	for _, c := range w.all {
		w.workers.Go(func() { p.work(ctx, c) })
	}
}

// work follows the manager's reconciler.
func (p *process) work(ctx context.Context, c *cluster) {
	for n, failures := 0, 0; ; n++ {
		time.Sleep(p.w.jitter(100*time.Millisecond, p.name, c.name, n))
		select {
		case <-p.due[c.index]:
		default:
		}
		if ctx.Err() != nil {
			return
		}
		result, err := p.pass(ctx, c)
		wait := verifyInterval
		if failures++; err != nil {
			wait = min(200*time.Millisecond<<min(failures, 10), time.Minute)
		} else if failures = 0; !result.RecheckAt.IsZero() {
			wait = min(wait, time.Until(result.RecheckAt))
		}
		select {
		case <-ctx.Done():
		case <-p.due[c.index]:
		case <-time.After(wait):
		}
	}
}

func (p *process) pass(ctx context.Context, c *cluster) (engine.Result, error) {
	w := p.w
	w.mu.Lock()
	w.passes++
	if c.passes++; c.passes > maxPasses {
		w.violated("%s has had %d passes", c.name, c.passes)
		p.kill()
	}
	this := &pass{name: fmt.Sprint(p.name, "/", c.name, "/", c.passes), began: time.Now(), process: p, cluster: c}
	t := target.Cluster{Management: p.engine.Management, Children: p, Object: capi.View(get[clusterv1.Cluster](w.management, tenant, c.name))}
	w.mu.Unlock()

	result, err := p.engine.Pass(context.WithValue(ctx, passKey{}, this), t, engine.Caller{Mode: engine.Act, Name: "manager", Hurried: true})
	if result.Store != nil {
		select { // The manager's rest, in which the cluster and other processes go on.
		case <-ctx.Done():
		case <-time.After(min(3*time.Since(this.began), 10*time.Second)):
		}
		err = result.Store()
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil {
		w.logf("%s: ends: %v", this.name, err)
	} else if this.look.foreignAgent && c.child.foreign() && result.Identity.Verdict != "" {
		c.child.knownForeign = true
	}
	return result, err
}

func (p *process) wake(c *cluster) {
	select {
	case p.due[c.index] <- struct{}{}:
	default:
	}
}

func (p *process) childChanged(ch *child, object string) {
	for c, watch := range p.watches {
		if watch.child == ch && slices.Contains(watch.objects, object) {
			p.wake(c)
		}
	}
}

// cacheChanged is an event of a watch of the management cluster. obj is nil if the object was deleted.
func (p *process) cacheChanged(was, obj client.Object) {
	before := get[v1alpha1.RancherImport](p.cache, tenant, was.GetName())
	p.cache.mirror(was, obj)
	record, isRecord := obj.(*v1alpha1.RancherImport)
	for _, c := range p.w.concerned(was) {
		if !isRecord || lastRepair(before) != lastRepair(record) {
			p.wake(c)
		}
	}
	if isRecord && before != nil {
		waiting := p.engine.Brake.Waiting(context.Background(), client.ObjectKeyFromObject(record), &before.Status, &record.Status)
		for _, c := range p.w.all {
			if slices.Contains(waiting, client.ObjectKey{Namespace: tenant, Name: c.name}) {
				p.wake(c)
			}
		}
	}
}

func lastRepair(record *v1alpha1.RancherImport) string {
	if record == nil || len(record.Status.Repairs) == 0 {
		return ""
	}
	return record.Status.Repairs[len(record.Status.Repairs)-1].ID
}

// interrupt is Ctrl-C: the process may still store what it has done.
func (p *process) interrupt() {
	p.interrupted = true
	p.cancel()
	p.w.running = slices.DeleteFunc(p.w.running, func(other *process) bool { return other == p })
}

func (p *process) kill() {
	p.interrupt()
	p.dead = true
}

// restart stops the process, and starts another after a while, which now and then outlasts a repair's deadline.
func (p *process) restart(stop func(*process)) {
	if p.interrupted {
		return
	}
	stop(p)
	down := brief
	if p.w.jitter(4, p.name, p.w.writes) == 0 {
		down = 6 * time.Minute
	}
	p.w.lasting(down, func() {
		if !p.w.ended {
			p.w.startProcess(p.name + "'")
		}
	})
}

// refusal is why a request does not leave the process.
func (p *process) refusal(ctx context.Context) error {
	if p.dead {
		return errDead
	}
	return ctx.Err()
}

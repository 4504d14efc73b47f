package management

import (
	"context"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/remora/remora/internal/fault"
)

// A stalled watch looks like a quiet one, and not every API server sends bookmarks. So the server is asked
// to end each watch soon: one that it ends has delivered all that there was.
const (
	watchSpan = 30 * time.Second
	// maxIdle ends a watch that the server has not.
	maxIdle = watchSpan + 15*time.Second
	// maxSilence leaves time for one more watch after that.
	maxSilence = maxIdle + watchSpan + 15*time.Second
	// maxFailing rides out the restart of an API server.
	maxFailing  = 10 * time.Second
	listTimeout = 2 * time.Minute
)

// follower lists and watches for an informer, and knows whether that works. An informer that
// has synced once says so for ever.
type follower struct {
	source   toolscache.ListerWatcherWithContext
	kind     schema.GroupVersionKind
	optional bool

	mu sync.Mutex
	// heard is the time of the last list, event or proper end of a watch.
	heard time.Time
	// failure is that of the last request, unless a watch has begun since. failingSince is the time of the first.
	failure      error
	failingSince time.Time
}

// stalled says why the cache cannot be taken for current, or is nil.
func (f *follower) stalled() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	var why string
	switch {
	case f.optional && apierrors.IsNotFound(f.failure):
		return notServed(f.kind)
	case f.failure != nil && time.Since(f.failingSince) > maxFailing:
		why = fault.Describe(f.failure)
	case time.Since(f.heard) > maxSilence:
		why = "its watch delivers nothing"
	default:
		return nil
	}
	return fault.Limit(fmt.Sprintf("the cache of %s has stopped following the API server: %s", f.kind.GroupKind(), why))
}

func notServed(gvk schema.GroupVersionKind) error {
	return &meta.NoKindMatchError{GroupKind: gvk.GroupKind(), SearchedVersions: []string{gvk.Version}}
}

func (f *follower) hear() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.heard = time.Now()
}

func (f *follower) silence() time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	return time.Since(f.heard)
}

func (f *follower) setFailure(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.failure == nil {
		f.failingSince = time.Now()
	}
	f.failure = err
}

func (f *follower) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	list, err := f.source.ListWithContext(ctx, options)
	if err != nil {
		f.setFailure(err)
		return nil, err
	}
	f.hear()
	return list, nil
}

func (f *follower) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	if options.SendInitialEvents == nil { // That of a large fleet may take longer.
		options.TimeoutSeconds = new(int64(watchSpan.Seconds()))
	}
	for {
		events, err := f.open(ctx, options)
		// An informer's own back-off would keep passes waiting for up to a minute after an outage.
		if f.setFailure(err); !utilnet.IsConnectionRefused(err) {
			return events, err
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(time.Second):
		}
	}
}

func (f *follower) open(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	idle := time.AfterFunc(maxIdle, func() { cancel(context.DeadlineExceeded) })
	in, err := f.source.WatchWithContext(ctx, options)
	if err != nil {
		idle.Stop()
		cancel(nil)
		return nil, err
	}
	events, opened := make(chan watch.Event), time.Now()
	out := watch.NewProxyWatcher(events)
	go func() {
		defer cancel(nil)
		defer idle.Stop()
		defer in.Stop()
		defer close(events)
		for {
			select {
			case <-out.StopChan():
				return
			case <-ctx.Done():
				return
			case event, open := <-in.ResultChan():
				// client-go gives a watch that ends at once for a request that got no answer.
				if ctx.Err() != nil || !open && time.Since(opened) < time.Second {
					return
				}
				if event.Type != watch.Error {
					f.hear()
					idle.Reset(maxIdle)
				}
				if !open {
					return
				}
				select {
				case events <- event:
				case <-out.StopChan():
					return
				}
			}
		}
	}()
	return out, nil
}

package rancher

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
)

// shared is the answer to a question about Rancher that all passes have. One request at a time serves all of them.
type shared[T any] struct {
	asking singleflight.Group
	last   atomic.Pointer[answer[T]]
}

type answer[T any] struct {
	value T
	// key holds the settings that the answer depends on.
	key   trust
	ended time.Time
	took  time.Duration
}

// latest is nil if there is no answer for the key.
func (s *shared[T]) latest(key trust) *answer[T] {
	if last := s.last.Load(); last != nil && last.key == key {
		return last
	}
	return nil
}

// get returns an answer that came after notBefore, and asks if there is none. answered is false if ctx ends first.
//
// Passes that wait for a slow Rancher would hold every worker. So an answer that was slow to come
// also serves, for twice as long as it took, while the next answer is on its way.
func (s *shared[T]) get(ctx context.Context, key trust, notBefore time.Time, ask func(context.Context) T) (value T, answered bool) {
	last := s.latest(key)
	if last != nil && last.ended.After(notBefore) {
		return last.value, true
	}
	next := s.refresh(ctx, key, ask)
	if last != nil && last.ended.Add(2*last.took).After(notBefore) {
		return last.value, true
	}
	select {
	case result := <-next:
		value, _ = result.Val.(T)
		return value, true
	case <-ctx.Done():
		return value, false
	}
}

// refresh asks in the background, unless a request is under way.
func (s *shared[T]) refresh(ctx context.Context, key trust, ask func(context.Context) T) <-chan singleflight.Result {
	return s.asking.DoChan(fmt.Sprint(key), func() (any, error) {
		began := time.Now()
		value := ask(context.WithoutCancel(ctx))
		s.last.Store(&answer[T]{value: value, key: key, ended: time.Now(), took: time.Since(began)})
		return value, nil
	})
}

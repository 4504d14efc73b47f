package remote

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// maxEventBytes is several times an agent's metadata. All of a fleet's watches may hold this much
	// at once, so an object with more is polled by passes.
	maxEventBytes = 64 << 10
	// A watch is renewed after one to two lifetimes, in case it has gone deaf.
	watchLifetime = 30 * time.Minute
	// openingTime is how long a watch has to show the object that was last seen, before a list is asked.
	openingTime = 2 * time.Second
)

// watched names an object.
type watched struct {
	resource *resource
	client.ObjectKey
}

func watchedOf(obj client.Object) (watched, error) {
	resource, known := builtinResource(obj)
	if !known {
		return watched{}, fmt.Errorf("a %T cannot be watched", obj)
	}
	return watched{resource, client.ObjectKeyFromObject(obj)}, nil
}

// list is the request for a list of just that object.
func (w watched) list() string {
	return w.resource.path(client.ObjectKey{Namespace: url.PathEscape(w.Namespace)}) + "?fieldSelector=" + url.QueryEscape("metadata.name="+w.Name)
}

// Watch makes the pool notify when one of these objects changes, and for no others. Each is as the
// pass read it, or without a resourceVersion if it was absent, so that no change is lost between that
// read and the start of the watch. The first is watched at once, and the others after waiting passes.
func (c *Child) Watch(objects ...client.Object) error {
	if c.conn == nil || c.conn.notify == nil {
		return nil
	}
	targets := make([]watched, len(objects))
	for i, obj := range objects {
		var err error
		if targets[i], err = watchedOf(obj); err != nil {
			return err
		}
	}

	c.conn.mu.Lock()
	defer c.conn.mu.Unlock()
	c.conn.heard, c.conn.backoff = time.Now(), retries
	for target, w := range c.conn.watches {
		if !slices.Contains(targets, target) {
			w.stop()
			delete(c.conn.watches, target)
		}
	}
	var later []func()
	for i, target := range targets {
		w, version := c.conn.watches[target], objects[i].GetResourceVersion()
		if w == nil {
			ctx, stop := context.WithCancel(c.conn.life)
			w = &objectWatch{conn: c.conn, target: target, stop: stop}
			w.seen.Store(&version)
			c.conn.watches[target] = w
			if run := func() { w.run(ctx) }; i == 0 {
				go run()
			} else {
				later = append(later, run)
			}
		}
		w.kept = c.keep(objects[i])
	}
	if len(later) > 0 {
		go c.conn.startInTurn(later)
	}
	return nil
}

func (c *connection) startInTurn(watches []func()) {
	if c.awaitTurn != nil {
		c.awaitTurn(c.life)
	}
	for _, run := range watches {
		go run()
	}
}

// SeenGone reports whether a watch last saw the object absent. That is a hint at what to read, and no evidence.
func (c *Child) SeenGone(obj client.Object) bool {
	target, err := watchedOf(obj)
	if c.conn == nil || err != nil {
		return false
	}
	c.conn.mu.Lock()
	defer c.conn.mu.Unlock()
	w := c.conn.watches[target]
	return w != nil && *w.seen.Load() == ""
}

// objectWatch watches one object, and is sent only its metadata. An informer would do the same with
// five times the goroutines, for each of some 20,000 watches.
type objectWatch struct {
	conn   *connection
	target watched
	stop   context.CancelFunc
	seen   atomic.Pointer[string]
	// following is true while a stream is open that has caught up with the object.
	following atomic.Bool
	// kept is under the connection's lock.
	kept kept
}

func (w *objectWatch) changed() bool { return *w.seen.Load() != w.kept.version }

// forget has the object read again after each stream, since the right to watch it may outlast the right to read it.
func (w *objectWatch) forget() {
	w.conn.mu.Lock()
	defer w.conn.mu.Unlock()
	w.following.Store(false)
	w.kept.encoded = nil
}

func metadataAs(kind string) string {
	return "application/json;as=" + kind + ";g=meta.k8s.io;v=v1,application/json"
}

// versioned is all that is decoded of an object.
type versioned struct {
	Metadata struct {
		ResourceVersion string `json:"resourceVersion"`
	} `json:"metadata"`
}

// run spares the list where nothing is in doubt: at first, and after a watch that has lasted.
func (w *objectWatch) run(ctx context.Context) {
	for ctx.Err() == nil {
		if w.watch(ctx, "") != lasted {
			w.listAndWatch(ctx)
		}
	}
}

// listAndWatch tries until a watch has lasted.
func (w *objectWatch) listAndWatch(ctx context.Context) {
	for delay, failing := retries.DelayFunc(), false; ctx.Err() == nil; {
		version, err := w.list(ctx)
		if err == nil {
			failing = false
			switch w.watch(ctx, version) {
			case lasted:
				return
			case restless:
				delay = retries.DelayFunc()
				continue
			case cutShort:
			}
		} else if (!failing || errors.As(err, new(*http.MaxBytesError))) && w.conn.pace(ctx) {
			failing = true
			w.conn.checkAndNotify()
		}
		sleep(ctx, delay())
	}
}

// ending is how a watch ended.
type ending int

const (
	cutShort ending = iota
	lasted
	restless
)

func (w *objectWatch) watch(ctx context.Context, from string) ending {
	started := time.Now()
	switch tooFast := w.stream(ctx, from); {
	case tooFast:
		w.notifyInTurn(ctx)
		return restless
	case time.Since(started) > requestTimeout:
		return lasted
	}
	return cutShort
}

// saw reports whether the version is news.
func (w *objectWatch) saw(version string) bool {
	w.conn.hear()
	return *w.seen.Swap(&version) != version
}

func (w *objectWatch) notifyInTurn(ctx context.Context) {
	if w.conn.pace(ctx) {
		w.conn.notify()
	}
}

// pace waits until the child may notify again, and reports whether that is still wanted. Its watches
// wait together, so that a restless object delays word of another by a second at most.
func (c *connection) pace(ctx context.Context) bool {
	_, _, _ = c.pacing.Do("", func() (any, error) { return nil, c.notifyLimit.Wait(c.life) })
	return ctx.Err() == nil
}

// list catches up with the object, and returns the version to watch from.
func (w *objectWatch) list(ctx context.Context) (string, error) {
	requestCtx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	response, err := w.conn.get(requestCtx, w.conn.host+w.target.list(), metadataAs("PartialObjectMetadataList"))
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", errors.New(response.Status)
	}
	var list struct {
		versioned
		Items [1]versioned `json:"items"` // Any more are skipped.
	}
	if err := json.NewDecoder(http.MaxBytesReader(nil, response.Body, maxEventBytes)).Decode(&list); err != nil {
		return "", err
	}
	if w.saw(list.Items[0].Metadata.ResourceVersion) {
		w.notifyInTurn(ctx)
	}
	return list.Metadata.ResourceVersion, nil
}

// stream returns when the stream ends, for whatever reason: the next one, or a list, finds what was missed.
// From no version it begins with the object as it is, and says nothing of one that has gone.
// It ends a stream that comes faster than it may notify, whose backlog would fill memory and start passes for hours.
func (w *objectWatch) stream(ctx context.Context, from string) (tooFast bool) {
	defer w.forget()
	ctx, cancel := context.WithTimeout(ctx, wait.Jitter(watchLifetime, 1))
	defer cancel()
	opening := time.AfterFunc(openingTime, cancel)
	defer opening.Stop()
	if from != "" {
		opening.Stop()
	}
	response, err := w.conn.get(ctx, w.conn.host+w.target.list()+"&watch=true&resourceVersion="+url.QueryEscape(from), metadataAs("PartialObjectMetadata"))
	if err != nil {
		return false
	}
	defer response.Body.Close()
	if *w.seen.Load() == "" {
		opening.Stop()
	}
	w.following.Store(from != "" && response.StatusCode == http.StatusOK)
	body := &io.LimitedReader{R: response.Body}
	// Each event is a line. A json.Decoder would keep a buffer for the longest, in every watch.
	for lines := bufio.NewReaderSize(body, 256); response.StatusCode == http.StatusOK; {
		body.N = maxEventBytes
		var event struct {
			Type   watch.EventType `json:"type"`
			Object versioned       `json:"object"`
		}
		if line, err := lines.ReadBytes('\n'); err != nil || json.Unmarshal(line, &event) != nil {
			return false
		}
		switch event.Type {
		case watch.Added, watch.Modified:
			opened, news := opening.Stop(), w.saw(event.Object.Metadata.ResourceVersion)
			if w.following.Store(true); opened && !news {
				continue
			}
		case watch.Deleted:
			w.saw("")
		default:
			return false
		}
		if !w.conn.notifyLimit.Allow() {
			return true
		}
		w.conn.notify()
	}
	return false
}

package remote

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"path"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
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

// Watch makes the pool notify when one of these objects changes, and for no others. Each carries
// the resourceVersion that the pass read, or none if it was absent, so that no change is lost
// between that read and the start of the watch.
func (c *Child) Watch(objects ...client.Object) error {
	if c.conn == nil || c.conn.notify == nil {
		return nil
	}
	seen := make(map[string]string, len(objects))
	for _, obj := range objects {
		target, err := listPath(obj)
		if err != nil {
			return err
		}
		seen[target] = obj.GetResourceVersion()
	}

	c.conn.mu.Lock()
	defer c.conn.mu.Unlock()
	c.conn.heard, c.conn.backoff = time.Now(), retries
	for target, w := range c.conn.watches {
		if _, wanted := seen[target]; !wanted {
			w.stop()
			delete(c.conn.watches, target)
		}
	}
	for target, version := range seen {
		if c.conn.watches[target] == nil {
			ctx, stop := context.WithCancel(c.conn.life)
			w := &objectWatch{conn: c.conn, target: target, stop: stop}
			w.seen.Store(&version)
			c.conn.watches[target] = w
			go w.run(ctx)
		}
	}
	return nil
}

// SeenGone reports whether a watch last saw the object absent. That is a hint at what to read, and no evidence.
func (c *Child) SeenGone(obj client.Object) bool {
	target, err := listPath(obj)
	if c.conn == nil || err != nil {
		return false
	}
	c.conn.mu.Lock()
	defer c.conn.mu.Unlock()
	w := c.conn.watches[target]
	return w != nil && *w.seen.Load() == ""
}

// listPath is the request for a list of just that object.
func listPath(obj client.Object) (string, error) {
	gvk, err := apiutil.GVKForObject(obj, scheme.Scheme)
	if err != nil {
		return "", err
	}
	mapping, err := builtin.RESTMapping(gvk.GroupKind(), gvk.Version)
	if err != nil {
		return "", err
	}
	prefix := path.Join("/apis", gvk.Group, gvk.Version)
	if gvk.Group == "" {
		prefix = "/api/v1"
	}
	if obj.GetNamespace() != "" {
		prefix += "/namespaces/" + url.PathEscape(obj.GetNamespace())
	}
	return prefix + "/" + mapping.Resource.Resource + "?fieldSelector=" + url.QueryEscape("metadata.name="+obj.GetName()), nil
}

// objectWatch watches one object and remembers only its version. An informer would do the same with
// five times the goroutines and a copy of the object, for each of some 20,000 watches.
type objectWatch struct {
	conn   *connection
	target string
	stop   context.CancelFunc
	seen   atomic.Pointer[string]
}

// versioned is all that is decoded of an object.
type versioned struct {
	Metadata struct {
		ResourceVersion string `json:"resourceVersion"`
	} `json:"metadata"`
}

// run spares the list where nothing is in doubt: at first, and after a watch that has lasted.
func (w *objectWatch) run(ctx context.Context) {
	delay, failing := retries.DelayFunc(), false
	for inDoubt := false; ; {
		started, listed := time.Now(), inDoubt
		var version string
		var err error
		if listed {
			version, err = w.list(ctx)
		}
		if err == nil {
			failing = false
			restless := w.watch(ctx, version)
			if restless {
				w.notifyInTurn(ctx)
			}
			if inDoubt = time.Since(started) <= requestTimeout; restless || !inDoubt {
				delay = retries.DelayFunc()
				continue
			}
			if !listed {
				continue
			}
		} else if (!failing || errors.As(err, new(*http.MaxBytesError))) && w.conn.pace(ctx) {
			failing = true
			w.conn.checkAndNotify()
		}
		if !sleep(ctx, delay()) {
			return
		}
	}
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
	response, err := w.conn.get(requestCtx, w.conn.host+w.target, "PartialObjectMetadataList")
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

// watch returns when the stream ends, for whatever reason: the next one, or a list, finds what was missed.
// From no version it begins with the object as it is, and says nothing of one that has gone.
// It ends a stream that comes faster than it may notify, whose backlog would fill memory and start passes for hours.
func (w *objectWatch) watch(ctx context.Context, from string) (restless bool) {
	ctx, cancel := context.WithTimeout(ctx, wait.Jitter(watchLifetime, 1))
	defer cancel()
	opening := time.AfterFunc(openingTime, cancel)
	defer opening.Stop()
	if from != "" {
		opening.Stop()
	}
	response, err := w.conn.get(ctx, w.conn.host+w.target+"&watch=true&resourceVersion="+url.QueryEscape(from), "PartialObjectMetadata")
	if err != nil {
		return false
	}
	defer response.Body.Close()
	if *w.seen.Load() == "" {
		opening.Stop()
	}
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
			if opened, news := opening.Stop(), w.saw(event.Object.Metadata.ResourceVersion); opened && !news {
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

package remote

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// watchedChild has Namespaces at version 1. A read of one gives the version "live". Its watches send the versions
// that come through events, end at an empty one, and end for good when that is closed.
func watchedChild(t *testing.T, events chan string) (_ *Child, watches *atomic.Int32) {
	watches = &atomic.Int32{}
	var ended atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case !r.URL.Query().Has("fieldSelector"):
			_, _ = fmt.Fprint(w, `{"metadata":{"resourceVersion":"live"}}`)
			return
		case ended.Load():
			w.WriteHeader(http.StatusForbidden)
			return
		case !r.URL.Query().Has("watch"):
			_, _ = fmt.Fprint(w, `{"metadata":{"resourceVersion":"1"},"items":[{"metadata":{"resourceVersion":"1"}}]}`)
			return
		}
		watches.Add(1)
		for version, open := "1", true; open; {
			_, _ = fmt.Fprintf(w, `{"type":"MODIFIED","object":{"metadata":{"resourceVersion":%q}}}`+"\n", version)
			_ = http.NewResponseController(w).Flush()
			select {
			case version, open = <-events:
				if open && version == "" {
					return
				}
			case <-r.Context().Done():
				return
			}
		}
		ended.Store(true)
	}))
	t.Cleanup(server.Close)
	conn, err := open(&rest.Config{Host: server.URL}, func() {})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(conn.close)
	child, err := newChild(conn.host, conn, &conn.credential, conn)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return child, watches
}

func namespace(name string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, ResourceVersion: "1"}}
}

func keptVersion(ctx context.Context, child *Child, name string) func() (string, error) {
	return func() (string, error) {
		var read corev1.Namespace
		err := child.Kept().Get(ctx, client.ObjectKey{Name: name}, &read)
		return read.ResourceVersion, err
	}
}

func TestACopyServesOnlyWhileItsWatchVouchesForIt(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		then    func(events chan string, child *Child) error
		changed bool
	}{
		"the object changes":        {func(events chan string, _ *Child) error { events <- "2"; return nil }, true},
		"the watch ends":            {func(events chan string, _ *Child) error { close(events); return nil }, false},
		"it is not watched":         {func(_ chan string, child *Child) error { return child.Watch() }, false},
		"the kubeconfig is another": {func(_ chan string, child *Child) error { child.conn.secretVersion = "2"; return nil }, false},
		"a pass reads what the watch has missed": {func(_ chan string, child *Child) error {
			return child.Watch(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "a", ResourceVersion: "2"}})
		}, true},
		"it is too large to keep": {func(_ chan string, child *Child) error {
			large := namespace("a")
			large.GenerateName = strings.Repeat("x", maxKeptBytes)
			return child.Watch(large)
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g, events, pool := NewWithT(t), make(chan string), &Pool{}
			child, _ := watchedChild(t, events)
			pool.connections.Store(client.ObjectKey{}, child.conn)
			g.Expect(child.Watch(namespace("a"))).To(Succeed())
			g.Eventually(keptVersion(t.Context(), child, "a"), time.Minute).Should(Equal("1"))
			g.Expect(pool.Changed(client.ObjectKey{})).To(BeFalse())

			g.Expect(tc.then(events, child)).To(Succeed())
			g.Eventually(keptVersion(t.Context(), child, "a"), time.Minute).Should(Equal("live"))
			g.Expect(pool.Changed(client.ObjectKey{})).To(Equal(tc.changed))
		})
	}
}

func TestACopyDoesNotOutliveItsStream(t *testing.T) {
	t.Parallel()
	g, events := NewWithT(t), make(chan string)
	child, watches := watchedChild(t, events)
	version := keptVersion(t.Context(), child, "a")
	g.Expect(child.Watch(namespace("a"))).To(Succeed())
	g.Eventually(version, time.Minute).Should(Equal("1"))

	events <- ""
	g.Eventually(watches.Load, time.Minute).Should(BeEquivalentTo(2))
	g.Consistently(version, 300*time.Millisecond).Should(Equal("live"))
	g.Expect(child.Watch(namespace("a"))).To(Succeed())
	g.Eventually(version, time.Minute).Should(Equal("1"))
}

func TestAllWatchesButTheFirstGiveWayToPasses(t *testing.T) {
	t.Parallel()
	g, order := NewWithT(t), newWatchOrder()
	child, watches := watchedChild(t, nil)
	var idle atomic.Bool
	child.conn.awaitTurn = func(ctx context.Context) { order.await(ctx, func() bool { return !idle.Load() }) }

	g.Expect(child.Watch(namespace("a"), namespace("b"), namespace("c"))).To(Succeed())
	g.Eventually(keptVersion(t.Context(), child, "a"), time.Minute).Should(Equal("1"))
	g.Consistently(watches.Load, 300*time.Millisecond).Should(BeEquivalentTo(1))
	g.Expect(keptVersion(t.Context(), child, "b")()).To(Equal("live"))
	idle.Store(true)
	g.Eventually(watches.Load, time.Minute).Should(BeEquivalentTo(3))
}

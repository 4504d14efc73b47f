package restore

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
)

// A relay is a second way to the Rancher stand-in, on loopback. It leads nowhere else.
type relay struct {
	address     string
	connections atomic.Int32

	target string
	gate   sync.RWMutex
}

// relayToRancher forwards TCP, as a Service inside the management cluster would.
func relayToRancher(x *subject) *relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	x.must(err)
	x.t.Cleanup(func() { listener.Close() })
	r := newRelay(x, listener)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go r.forward(conn)
		}
	}()
	return r
}

// proxyToRancher is an HTTP proxy.
func proxyToRancher(x *subject) *relay {
	server := httptest.NewUnstartedServer(nil)
	r := newRelay(x, server.Listener)
	server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Method != http.MethodConnect {
			http.Error(w, "only CONNECT", http.StatusMethodNotAllowed)
		} else if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n") //nolint:errcheck // A broken connection ends forward too.
			r.forward(conn)
		}
	})
	server.Start()
	x.t.Cleanup(server.Close)
	return r
}

func newRelay(x *subject, listener net.Listener) *relay {
	return &relay{address: listener.Addr().String(), target: strings.TrimPrefix(x.s.Rancher.URL(), "https://")}
}

// pause makes new connections wait.
func (r *relay) pause() (resume func()) {
	r.gate.Lock()
	return r.gate.Unlock
}

func (r *relay) forward(conn net.Conn) {
	defer conn.Close()
	r.connections.Add(1)
	r.gate.RLock()
	upstream, err := net.Dial("tcp", r.target)
	r.gate.RUnlock()
	if err != nil {
		return
	}
	go func() {
		defer upstream.Close()
		_, _ = io.Copy(upstream, conn)
	}()
	_, _ = io.Copy(conn, upstream)
}

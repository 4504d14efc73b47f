package rancher

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/remora/remora/test/lab/internal/pki"
)

// Fault is a way in which the web endpoint misbehaves. Agents and their connections are not affected.
type Fault string

// Unavailable, HTMLPage and Slow strike /ping as well as downloads.
const (
	NoFault       Fault = ""
	Unavailable   Fault = "503"
	HTMLPage      Fault = "an HTML page with status 200"
	Slow          Fault = "no answer until the fault ends"
	BadRequest    Fault = "400"
	ErrorAppended Fault = "status 200, part of the manifest, then an error text"
	CutOff        Fault = "a connection that breaks inside the Deployment"
	Truncated     Fault = "a clean end inside the Deployment"
	OtherServer   Fault = "the manifest of another Rancher"
	Redirect      Fault = "a redirect to the right manifest"
	Huge          Fault = "the manifest and 256 MiB of comments"
)

// Faults lists every fault.
var Faults = []Fault{Unavailable, HTMLPage, Slow, BadRequest, ErrorAppended, CutOff, Truncated, OtherServer, Redirect, Huge}

// Requests counts what the web endpoint has been asked. Agents are not counted.
type Requests struct {
	Total, Pings, Downloads int
	// Redirected counts the clients that followed a Redirect.
	Redirected int
	// Open is the number of requests being served. OpenDownloads is the downloads among them, and PeakDownloads its highest value.
	Open, OpenDownloads, PeakDownloads int
}

type identity struct {
	ca   []byte
	cert tls.Certificate
}

func newIdentity() *identity {
	ca := pki.NewCA("rancher-stand-in")
	return &identity{ca.Cert, ca.Serving().TLS()}
}

// URL is the server's address, and the first value of server-url.
func (r *Rancher) URL() string { return "https://127.0.0.1:" + strconv.Itoa(r.port) }

// OtherURL is the same server under another name.
func (r *Rancher) OtherURL() string { return "https://localhost:" + strconv.Itoa(r.port) }

// RetireURL makes URL or OtherURL stop working for agents, or neither for "".
func (r *Rancher) RetireURL(url string) { r.change(func(s *state) { s.retired = url }) }

// CA returns the certificate, in PEM, that signs the one being served.
func (r *Rancher) CA() []byte { return r.now().tls.ca }

// RotateCA serves a certificate from a new CA and publishes that in cacerts. Every agent is locked out.
func (r *Rancher) RotateCA(ctx context.Context) error {
	next := newIdentity()
	r.StopIngress()
	r.change(func(s *state) { s.tls = next })
	if err := r.StartIngress(); err != nil || r.publicCA {
		return err
	}
	return r.SetSetting(ctx, "cacerts", string(next.ca))
}

// UnrelatedCA returns a valid certificate that signs nothing, as a wrong value for cacerts.
func UnrelatedCA() string { return string(pki.NewCA("unrelated").Cert) }

// SetFault makes the web endpoint misbehave until SetFault(NoFault).
func (r *Rancher) SetFault(fault Fault) { r.change(func(s *state) { s.fault = fault }) }

// Requests returns the counts since the start.
func (r *Rancher) Requests() Requests {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.requests
}

// StopIngress closes the port and drops every agent. Rancher itself runs on, and marks its clusters disconnected.
func (r *Rancher) StopIngress() {
	r.change(func(s *state) {
		if s.web != nil {
			_ = s.listener.Close() // Serve may not have taken it over yet.
			_ = s.web.Close()
			s.web, s.epoch = nil, s.epoch+1
		}
	})
}

// StartIngress opens the same port again.
func (r *Rancher) StartIngress() (err error) {
	r.change(func(s *state) {
		if s.web != nil {
			return
		}
		if s.listener, err = net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(r.port)); err != nil {
			return
		}
		s.web = &http.Server{
			Handler: http.HandlerFunc(r.serve), ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0),
			TLSConfig: &tls.Config{Certificates: []tls.Certificate{s.tls.cert}, MinVersion: tls.VersionTLS12},
		}
		go s.web.ServeTLS(s.listener, "", "") //nolint:errcheck // It returns when it is closed.
	})
	return err
}

func importPath(token, id string) string { return "/v3/import/" + token + "_" + id + ".yaml" }

func (r *Rancher) count(edit func(*Requests)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	edit(&r.requests)
}

func (r *Rancher) serve(w http.ResponseWriter, request *http.Request) {
	if rest, ok := strings.CutPrefix(request.URL.Path, "/k8s/clusters/"); ok {
		id, _, _ := strings.Cut(rest, "/")
		r.serveCluster(w, request, id)
		return
	}
	path, redirected := strings.CutPrefix(request.URL.Path, "/moved")
	file, download := strings.CutPrefix(path, "/v3/import/")
	r.count(func(n *Requests) {
		n.Total, n.Open = n.Total+1, n.Open+1
		switch {
		case redirected:
			n.Redirected++
		case download:
			n.Downloads++
		case path == "/ping":
			n.Pings++
		}
	})
	defer r.count(func(n *Requests) { n.Open-- })
	if download {
		r.count(func(n *Requests) {
			n.OpenDownloads, n.PeakDownloads = n.OpenDownloads+1, max(n.PeakDownloads, n.OpenDownloads+1)
		})
		defer r.count(func(n *Requests) { n.OpenDownloads-- })
	}

	for r.now().fault == Slow && request.Context().Err() == nil {
		time.Sleep(20 * time.Millisecond)
	}
	switch fault := r.now().fault; {
	case fault == Unavailable:
		http.Error(w, "no available server", http.StatusServiceUnavailable)
	case fault == HTMLPage:
		_, _ = io.WriteString(w, "<!DOCTYPE html>\n<html><body><h1>Sign in to continue</h1></body></html>\n")
	case path == "/ping":
		_, _ = io.WriteString(w, "pong")
	case !download:
		http.NotFound(w, request)
	case fault == Redirect && !redirected:
		http.Redirect(w, request, "/moved"+path, http.StatusFound)
	default:
		r.serveManifest(w, request, file, fault)
	}
}

func (r *Rancher) serveManifest(w http.ResponseWriter, request *http.Request, file string, fault Fault) {
	name, isYAML := strings.CutSuffix(file, ".yaml")
	token, id, split := strings.Cut(name, "_")
	if !isYAML || !split {
		http.NotFound(w, request)
		return
	}
	r.mu.Lock()
	c := r.imported[id]
	r.mu.Unlock()
	known := c != nil && r.clusters.Get("", id) != nil
	if fault == BadRequest || r.Version().ChecksImportToken() && (!known || !c.Accepts(token)) {
		http.Error(w, "cluster not found or invalid token", http.StatusBadRequest)
		return
	}
	if !known {
		c = &Cluster{ID: id, rancher: r}
	}
	in := c.importInput(token)
	if fault == OtherServer {
		in.URL, in.InstallUUID = "https://other.example.com", "99999999-9999-9999-9999-999999999999"
	}
	manifest, err := in.render()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/plain")
	writeWithFault(w, manifest, fault)
}

// writeWithFault ignores errors: a client that has gone needs no answer.
func writeWithFault(w http.ResponseWriter, manifest []byte, fault Fault) {
	// The cut falls between two lines, so what comes before it is valid YAML with most of a Deployment.
	part, _, _ := bytes.Cut(manifest, []byte("      volumes:\n"))
	switch fault {
	case ErrorAppended:
		_, _ = w.Write(part)
		_, _ = io.WriteString(w, `template: import:212:24: executing "import" at <.CAChecksum>: error calling method`)
	case Truncated:
		_, _ = w.Write(part)
	case CutOff:
		_, _ = w.Write(part)
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	case Huge:
		_, err := w.Write(manifest)
		comments := bytes.Repeat([]byte("# ............ \n"), 4096)
		for sent := 0; sent < 256<<20 && err == nil; sent += len(comments) {
			_, err = w.Write(comments)
		}
	default:
		_, _ = w.Write(manifest)
	}
}

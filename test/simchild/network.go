package simchild

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"maps"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// identity is a self-signed certificate for loopback.
type identity struct {
	certificate tls.Certificate
	caPEM       []byte
}

var sharedIdentity = sync.OnceValues(func() (*identity, error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "simchild"},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().AddDate(1, 0, 0),
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		DNSNames:              []string{"localhost"},
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	if err != nil {
		return nil, err
	}
	return &identity{
		certificate: tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private},
		caPEM:       pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
	}, nil
})

// listener tracks the connections of a child.
type listener struct {
	net.Listener
	child *Child
}

func (l listener) Accept() (net.Conn, error) {
	raw, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: raw, child: l.child}
	l.child.mu.Lock()
	defer l.child.mu.Unlock()
	c.muted.Store(l.child.fault == Silent)
	l.child.conns[c] = struct{}{}
	return c, nil
}

type conn struct {
	net.Conn
	child *Child
	muted atomic.Bool
}

func (c *conn) Write(p []byte) (int, error) {
	if c.muted.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func (c *conn) Close() error {
	c.child.mu.Lock()
	delete(c.child.conns, c)
	c.child.mu.Unlock()
	return c.Conn.Close()
}

func (c *Child) closeConnections() {
	c.mu.Lock()
	conns := maps.Clone(c.conns)
	c.mu.Unlock()
	for open := range conns {
		_ = open.Close()
	}
}

// Connections counts the open TCP connections.
func (c *Child) Connections() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.conns)
}

// Package remote connects to the children of a management cluster. It refuses unsafe
// kubeconfigs, follows their rotation, and keeps one connection with a few narrow watches per child.
package remote

import (
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/internal/read"
)

// Pool holds the connections. Calls for different targets may run at once, those for one may not.
type Pool struct {
	// Route, if set, may give a kubeconfig another way to its server.
	Route func(*rest.Config)
	// Busy, if set, reports whether passes are waiting, which then go before new watches.
	Busy func() bool

	order   *watchOrder
	secrets client.Reader
	notify  func(client.ObjectKey)

	connections sync.Map
}

// NewPool reads kubeconfig Secrets through secrets, and calls notify when a child needs a look.
// Without notify there are no watches, and Connect does not try the child first.
func NewPool(secrets client.Reader, notify func(cluster client.ObjectKey)) *Pool {
	return &Pool{order: newWatchOrder(), secrets: secrets, notify: notify}
}

// Connect reads a target's kubeconfig and returns its child. It waits a second at most
// for a silent child and not at all for a dead one, so that neither holds up the others.
func (p *Pool) Connect(ctx context.Context, cluster client.ObjectKey, source Source) (*Child, error) {
	result := read.Get[corev1.Secret](ctx, p.secrets, source.Namespace, source.Name)
	if err := result.Err(); err != nil {
		return nil, err
	}
	secret, _ := result.Found()
	kubeconfig, err := source.in(secret)
	if err != nil {
		p.Drop(cluster)
		return nil, &Error{Kind: ErrKubeconfigMissing, Detail: err.Error()}
	}
	conn, err := p.follow(cluster, source, secret.ResourceVersion, kubeconfig)
	if err != nil {
		p.Drop(cluster)
		return nil, &Error{Kind: ErrKubeconfigRejected, Detail: fmt.Sprintf("%s is refused, because %v", source, err)}
	}
	conn.peer.release()
	if err := conn.await(ctx); err != nil {
		return nil, err
	}
	return newChild(conn.host, conn, &conn.credential, conn)
}

// follow keeps the connection if no more than the token has changed.
func (p *Pool) follow(cluster client.ObjectKey, source Source, version string, kubeconfig []byte) (*connection, error) {
	conn := p.connection(cluster)
	if conn != nil && conn.spent.Load() {
		conn = nil
	}
	if conn != nil && conn.source == source && conn.secretVersion == version {
		return conn, nil
	}
	config, err := parseKubeconfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	if p.Route != nil {
		p.Route(config)
	}
	if conn == nil || conn.identity != identify(config) {
		p.Drop(cluster)
		var notify func()
		if p.notify != nil {
			notify = func() { p.notify(cluster) }
		}
		if conn, err = open(config, notify); err != nil {
			return nil, err
		}
		if p.Busy != nil {
			conn.awaitTurn = func(ctx context.Context) { p.order.await(ctx, p.Busy) }
		}
		p.connections.Store(cluster, conn)
	}
	conn.source, conn.secretVersion = source, version
	conn.token.Store(new(config.BearerToken))
	return conn, nil
}

func (p *Pool) connection(cluster client.ObjectKey) *connection {
	value, _ := p.connections.Load(cluster)
	conn, _ := value.(*connection)
	return conn
}

// Drop closes the connection to a target's child, if there is one.
func (p *Pool) Drop(cluster client.ObjectKey) {
	if conn := p.connection(cluster); conn != nil {
		p.connections.Delete(cluster)
		conn.close()
	}
}

// Troublesome reports whether a target's child does not answer, or changes without end.
func (p *Pool) Troublesome(cluster client.ObjectKey) bool {
	conn := p.connection(cluster)
	return conn != nil && (conn.failure() != "" || conn.notifyLimit.Tokens() < 1)
}

// Count says to how many children there is a connection, and how many do not answer.
func (p *Pool) Count() (connected, unreachable int) {
	p.connections.Range(func(_, value any) bool {
		if conn, ok := value.(*connection); ok && conn.failure() == "" {
			connected++
		} else {
			unreachable++
		}
		return true
	})
	return connected, unreachable
}

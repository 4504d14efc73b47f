package lab

import (
	"context"
	"sync"

	"github.com/remora/remora/test/lab/kube"
)

// Pool is one etcd and the API servers on it. A server that a Lab gives back is emptied and used again.
type Pool struct {
	*kube.Etcd

	build    sync.Once
	binary   string
	buildErr error

	mu      sync.Mutex
	servers []*kube.Server
	idle    map[string][]*kube.Server // By what they were set up for.
}

// NewPool starts etcd.
func NewPool(ctx context.Context) (*Pool, error) {
	etcd, err := kube.StartEtcd(ctx)
	if err != nil {
		return nil, err
	}
	return &Pool{Etcd: etcd, idle: map[string][]*kube.Server{}}, nil
}

// Close stops every server and removes their files. Close the pool's labs first.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, server := range p.servers {
		server.Close()
	}
	p.Etcd.Close()
}

// serverKind says how to make a server. Servers with the same key can stand in for each other.
type serverKind struct {
	name, key  string
	watchCache bool
	prepare    func(context.Context, *kube.Server) error
}

func (p *Pool) take(ctx context.Context, kind serverKind) (*kube.Server, error) {
	p.mu.Lock()
	if idle := p.idle[kind.key]; len(idle) > 0 {
		defer p.mu.Unlock()
		p.idle[kind.key] = idle[1:]
		return idle[0], nil
	}
	p.mu.Unlock()

	server, err := p.StartServer(ctx, kind.name, kind.watchCache)
	if err != nil {
		return nil, err
	}
	if err = kind.prepare(ctx, server); err == nil {
		err = server.SetBaseline(ctx)
	}
	if err != nil {
		server.Close()
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.servers = append(p.servers, server)
	return server, nil
}

// give takes a server back. One that cannot be emptied is stopped instead.
func (p *Pool) give(ctx context.Context, kind serverKind, server *kube.Server) {
	if server.Reset(ctx) != nil {
		server.Close()
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle[kind.key] = append(p.idle[kind.key], server)
}

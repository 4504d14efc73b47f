// Package kube runs real Kubernetes API servers on loopback, all on one etcd.
package kube

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/remora/remora/test/lab/internal/proc"
	"github.com/remora/remora/test/lab/tools"
)

// Etcd is the store that servers share, each under its own prefix.
type Etcd struct {
	// Dir is a temporary directory for the data, certificates and logs of etcd and its servers.
	Dir      string
	Programs tools.ControlPlane

	address string
	process *proc.Process
}

// StartEtcd finds the Kubernetes programs and starts etcd.
func StartEtcd(ctx context.Context) (*Etcd, error) {
	programs, err := tools.FindControlPlane(ctx)
	if err != nil {
		return nil, err
	}
	clientPort, err := proc.FreePort()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "remora-lab-")
	if err != nil {
		return nil, err
	}
	e := &Etcd{Dir: dir, Programs: programs, address: fmt.Sprintf("127.0.0.1:%d", clientPort)}
	e.process, err = proc.Start(filepath.Join(dir, "etcd.log"), []string{}, programs.Etcd,
		"--data-dir="+filepath.Join(dir, "etcd"),
		"--listen-client-urls=http://"+e.address,
		"--advertise-client-urls=http://"+e.address,
		"--listen-peer-urls=http://127.0.0.1:0",
		"--unsafe-no-fsync",
	)
	if err == nil {
		err = e.process.Await(ctx, func(ctx context.Context) error {
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", e.address)
			if err != nil {
				return err
			}
			return conn.Close()
		})
	}
	if err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

// Close stops etcd and removes Dir. Close its servers first.
func (e *Etcd) Close() {
	e.process.Kill()
	_ = os.RemoveAll(e.Dir) // A temporary directory that stays does no harm.
}

package main

import (
	"context"
	"fmt"
	"os/exec"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/remora/remora/test/lab"
	"github.com/remora/remora/test/lab/tools"
)

const (
	namespace = "prod"
	// stuckAfter outlasts the five seconds that Kubernetes waits before it empties a deleted namespace.
	stuckAfter = 8 * time.Second
)

// A stage is the lab, with a manager and one cluster for each scene.
type stage struct {
	*lab.Lab
	manager  *lab.Manager
	clusters []*lab.Cluster
}

func setUp(ctx context.Context, scenes []scene) (*stage, error) {
	paragraph(fmt.Sprintf("Starting %d API servers. The first run also fetches them and builds Remora.", len(scenes)+1))
	start := time.Now()
	l, err := lab.Start(ctx, lab.Options{})
	if err != nil {
		return nil, err
	}
	s := &stage{Lab: l, clusters: make([]*lab.Cluster, len(scenes))}
	if err := s.populate(ctx, scenes); err != nil {
		l.Close()
		return nil, err
	}
	paragraph(fmt.Sprintf("After %s every cluster is imported and healthy.", time.Since(start).Round(time.Second)))
	return s, nil
}

func (s *stage) populate(ctx context.Context, scenes []scene) (err error) {
	args := []string{"--confirm-after=1s", "--stuck-after=" + stuckAfter.String()}
	var imports errgroup.Group
	imports.SetLimit(3) // API servers that all start at once starve each other on a small machine.
	for i, scene := range scenes {
		for _, action := range scene.allow {
			args = append(args, "--allow="+string(action))
		}
		imports.Go(func() (err error) {
			s.clusters[i], err = s.Import(ctx, lab.ClusterOptions{Namespace: namespace, Name: scene.cluster, Link: scene.link})
			if err != nil || scene.prepare == nil {
				return err
			}
			return scene.prepare(ctx, s.Lab, s.clusters[i])
		})
	}
	if err := imports.Wait(); err != nil {
		return err
	}
	if s.manager, err = s.StartManager(ctx, lab.ManagerOptions{Args: args}); err != nil {
		return err
	}
	for i, c := range s.clusters {
		if scenes[i].cover != nil {
			continue
		}
		if _, err := s.await(ctx, c, settled); err != nil {
			return fmt.Errorf("%w\nThe manager's log:\n%s", err, s.manager.Log())
		}
	}
	return nil
}

func (s *stage) showImports(ctx context.Context) error {
	heading("$ kubectl get rancherimports -A")
	table, err := tools.Output(exec.CommandContext(ctx, s.Pool.Programs.Kubectl,
		"--kubeconfig="+s.Kubeconfig, "--cache-dir="+s.Management.Dir, "get", "rancherimports", "-A"))
	fmt.Printf("\n%s\n", table)
	return err
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/internal/engine"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/target"
	"github.com/remora/remora/internal/text"
	"github.com/remora/remora/remote"
)

// findUnowned makes the cluster of --rancher-cluster the one target.
func (s *session) findUnowned(ctx context.Context, commandPath string) error {
	id := s.rancherCluster
	var clusters rancherv3.ClusterList
	if err := s.cache.Unchecked().List(ctx, &clusters); err != nil {
		return err
	}
	var ids []string
	for i := range clusters.Items {
		ids = append(ids, clusters.Items[i].Name)
	}
	if len(ids) == 0 {
		return errors.New("this Rancher has no clusters")
	} else if !slices.Contains(ids, id) {
		return fmt.Errorf("there is no Rancher cluster with the ID %s; did you mean %s?", id, text.Nearest(id, ids))
	}
	// This way round would pass by the Cluster's pause, hold, policies and history.
	if owner, owned, err := s.owner(ctx, id); err != nil {
		return err
	} else if owned {
		return fmt.Errorf("%s belongs to Cluster %s; run `%s %s -n %s`", id, owner, commandPath, owner.Name, owner.Namespace)
	}

	config, err := s.childConfig()
	if err != nil {
		return fmt.Errorf("--child-kubeconfig: %w", err)
	}
	child, err := remote.Dial(config)
	if err != nil {
		return err
	}
	s.jobs, s.childServer = []*engine.Job{{Target: &target.ByHand{Management: s.engine.Management, RancherCluster: id, Child: child}}}, config.Host
	return nil
}

// owner finds the Cluster that a Rancher cluster is linked to. Labels that outlived theirs do not count.
func (s *session) owner(ctx context.Context, id string) (owner client.ObjectKey, owned bool, err error) {
	if s.version == "" {
		return owner, false, nil
	}
	for _, key := range rancher.Claimants(ctx, s.cache.Unchecked(), id) {
		cluster, err := s.cluster(ctx, key)
		if client.IgnoreNotFound(err) != nil {
			return owner, false, err
		} else if err != nil {
			continue
		}
		link, err := rancher.FindLink(ctx, s.cache, cluster, "")
		if err != nil || link.Ambiguity != "" || link.Cluster != nil && link.Cluster.Name == id {
			return key, err == nil, err
		}
	}
	return owner, false, nil
}

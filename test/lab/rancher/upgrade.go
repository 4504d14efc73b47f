package rancher

import (
	"context"
	"errors"

	"github.com/remora/remora/test/upstream"
)

// Upgrade restarts the server as another version. Tokens keep their values in that version's form.
// Agents that connect again are then redeployed, unless their cluster's deploys are held.
func (r *Rancher) Upgrade(ctx context.Context, version Version) error {
	backup := r.Backup()
	backup.version = version
	return r.Restore(ctx, backup)
}

// Backup is the server's version, and each cluster's tokens and record of its last deploy.
type Backup struct {
	version  Version
	clusters map[string]clusterBackup
}

type clusterBackup struct {
	tokens    map[string]tokenValue
	deployed  upstream.Deployed
	tokenHash string
}

// Backup takes a backup.
func (r *Rancher) Backup() Backup {
	backup := Backup{version: r.Version(), clusters: map[string]clusterBackup{}}
	for _, c := range r.Clusters() {
		c.locked(func() {
			object := c.Object()
			backup.clusters[c.ID] = clusterBackup{c.allTokens(), object.Status.Deployed, object.Annotations[tokenHashAnnotation]}
		})
	}
	return backup
}

// Restore restarts the server from a backup, which locks out agents with newer tokens.
// Settings other than the version, and clusters added since, stay as they are.
func (r *Rancher) Restore(ctx context.Context, backup Backup) error {
	if err := backup.version.Validate(); err != nil {
		return err
	}
	r.Stop()
	r.change(func(s *state) { s.version = backup.version })
	if err := errors.Join(r.installCRDs(ctx, backup.version), r.publishVersion(ctx, backup.version)); err != nil {
		return err
	}
	for _, c := range r.Clusters() {
		saved, ok := backup.clusters[c.ID]
		if !ok {
			saved = clusterBackup{tokens: c.allTokens(), deployed: c.Object().Status.Deployed}
		}
		if err := c.restore(ctx, saved); err != nil {
			return err
		}
	}
	return r.Resume()
}

func (c *Cluster) restore(ctx context.Context, saved clusterBackup) error {
	var errs []error
	for name := range c.allTokens() {
		if _, kept := saved.tokens[name]; !kept {
			errs = append(errs, c.DeleteToken(ctx, name))
		}
	}
	for name, value := range saved.tokens {
		errs = append(errs, c.putToken(ctx, name, value))
	}
	if saved.tokenHash != "" {
		errs = append(errs, c.Annotate(ctx, map[string]string{tokenHashAnnotation: saved.tokenHash}))
	}
	return errors.Join(append(errs, c.EditStatus(ctx, func(s *ClusterStatus) { s.Deployed = saved.deployed }))...)
}

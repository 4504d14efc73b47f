// Package rancherside checks the management cluster's part in an import: the conditions that Rancher and Fleet give a cluster,
// what Rancher needs for that cluster, and Rancher's own pods. Package observe makes the reads, and Check is pure.
package rancherside

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/cause"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/read"
	"github.com/remora/remora/internal/redact"
)

// Reads is what is read of Rancher's side, and only on a sign of trouble.
type Reads struct {
	// Installation is nil unless it was looked at.
	Installation *rancher.Installation
	// TokenSecret is the name of the Secret in which Rancher keeps its token for the child.
	TokenSecret read.Result[string]
	// Namespace is the one that is named as the Rancher cluster.
	Namespace read.Result[*corev1.Namespace]
}

// Snapshot is all that the checks know.
type Snapshot struct {
	Reads
	Rancher *rancherv3.Cluster
	// Fleet is nil for a cluster without a Fleet Cluster.
	Fleet      *rancherv3.FleetCluster
	Server     rancher.Server
	Memory     finding.Memory
	StuckAfter time.Duration
	Secrets    func() *redact.Secrets
	Now        time.Time
	// Usable and Unusable are what requests through Rancher have shown, if any could be made.
	Usable, Unusable bool
}

// Check returns the findings of the other checks with their causes on Rancher's side, and adds the conditions that are not fine.
func Check(s *Snapshot, findings []finding.Finding) finding.Verdict {
	v := finding.Verdict{Findings: slices.Clone(findings)}
	s.rancherConditions(&v)
	s.fleetConditions(&v)
	finding.Sort(v.Findings)
	s.trace(v.Findings)
	v.Findings = joined(v.Findings)
	for i, f := range v.Findings {
		if strings.Contains(f.Remedy, "management cluster") { // Other checks match rows for Rancher's side too.
			v.Findings[i].Remedy = s.fitted(f.Remedy)
		}
	}
	return v
}

// joined makes a condition the evidence of an earlier Error that has the same cause.
func joined(findings []finding.Finding) (kept []finding.Finding) {
	for _, f := range findings {
		i := slices.IndexFunc(kept, func(old finding.Finding) bool { return old.Cause == f.Cause && old.IsError() })
		if f.Is(finding.RancherConditionFailing) && f.Cause != "" && i >= 0 {
			kept[i].Evidence = slices.Concat([]string{f.Message}, kept[i].Evidence)
		} else {
			kept = append(kept, f)
		}
	}
	return kept
}

// InTrouble reports whether Rancher or Fleet says that something fails. fleet may be nil.
func InTrouble(cluster *rancherv3.Cluster, fleet *rancherv3.FleetCluster) bool {
	stuck := func(c rancherv3.Condition) bool { return c.Standing() >= rancherv3.Unsettled }
	return lost(cluster) || slices.ContainsFunc(cluster.Status.Conditions, stuck) ||
		fleet != nil && slices.ContainsFunc(fleet.Status.Conditions, func(c rancherv3.Condition) bool { return c.Type != "Ready" && stuck(c) })
}

func lost(cluster *rancherv3.Cluster) bool {
	return !cluster.Connected() || cluster.Ready().Status == metav1.ConditionFalse
}

func (s *Snapshot) lost() bool { return s.Unusable || !s.Usable && lost(s.Rancher) }

func (s *Snapshot) program() cause.Program { return cause.Program{Secrets: s.Secrets, Now: s.Now} }

// because is a row's cause, in the words of the check that proved it.
func (s *Snapshot) because(id v1alpha1.Cause, what string) cause.Cause {
	why := s.program().Because(id)
	why.What = what
	return why
}

// fitted makes the commands of a remedy work for this cluster and this Rancher.
func (s *Snapshot) fitted(remedy string) string {
	changes := []string{cause.ClusterID, s.Rancher.Name}
	if rancher.ParseVersion(s.Server.Version).Before(rancher.Version{Minor: 15}) {
		changes = append(changes, " --subresource=status", "")
	}
	if in := s.Installation; in != nil {
		for _, before := range []string{"app=", "deployment ", "deployment/", "service "} {
			changes = append(changes, before+"rancher-webhook", before+"rancher-webhook", before+"rancher", before+in.Name)
		}
	}
	return strings.NewReplacer(changes...).Replace(remedy)
}

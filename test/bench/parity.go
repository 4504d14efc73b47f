package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora/remora/test/bench/rig"
	"github.com/remora/remora/test/lab"
	"github.com/remora/remora/test/simchild"
)

// parity shows that the figures are not those of an easier child: the manager asks a real and a
// simulated one for the same things, to verify them and to restore a deleted agent.
func (b *bench) parity(ctx context.Context) error {
	genuine, sim := b.real[0], b.Members()[0]
	compare := func(what string, do func() error) error {
		mark := genuine.Child.Server.Mark()
		sim.Sim.ResetRequests()
		if err := do(); err != nil {
			return err
		}
		if err := rig.Quiet(ctx, b.manager.PID(), 0.02); err != nil {
			return err
		}
		audited, err := mark.Requests(lab.RemoraUser)
		ofReal, ofSim := map[string]bool{}, map[string]bool{}
		for _, r := range audited {
			resource := strings.TrimSuffix(r.Resource+"/"+r.Subresource, "/")
			ofReal[describe(simchild.Request{Verb: r.Verb, Resource: resource, Namespace: r.Namespace, Name: r.Name})] = true
		}
		for r := range sim.Sim.Requests() {
			ofSim[describe(r)] = true
		}
		differing := slices.Concat(missing(ofReal, ofSim), missing(ofSim, ofReal))
		if len(differing) > 0 {
			b.say("Only the real child got %q, and only the simulated one %q", missing(ofReal, ofSim), missing(ofSim, ofReal))
		}
		b.report.atLeast(1, "distinct requests to "+what, float64(len(ofReal)), "")
		b.report.none("of them, sent to only the real or only the simulated child", len(differing))
		return err
	}

	b.stop()
	if err := compare("verify a child", func() error { return b.fresh(ctx) }); err != nil {
		return err
	}
	// Whether a pass sees Rancher's few moments of Connected=False would be chance.
	defer rig.Freeze(&rig.Member{Cluster: genuine}, sim)()
	return compare("restore an agent", func() error {
		agent := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: lab.AgentKey.Namespace, Name: lab.AgentKey.Name}}
		if err := errors.Join(genuine.Child.Client.Delete(ctx, agent), sim.DeleteAgent()); err != nil {
			return err
		}
		return errors.Join(genuine.WaitHealthy(ctx), rig.Until(ctx, []*rig.Member{sim}, (*rig.Member).Healthy))
	})
}

var credentialsName = regexp.MustCompile(`cattle-credentials-\w+`)

// describe leaves out what the two logs record differently, and what differs from cluster to cluster.
func describe(r simchild.Request) string {
	if r.Verb == "create" {
		r.Name = ""
	}
	if r.Resource == "namespaces" {
		r.Namespace = ""
	}
	return fmt.Sprintf("%s %s %s/%s", r.Verb, r.Resource, r.Namespace, credentialsName.ReplaceAllString(r.Name, "cattle-credentials-*"))
}

func missing(of, in map[string]bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(of)), func(request string) bool { return in[request] })
}

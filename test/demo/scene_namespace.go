package main

import (
	"context"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/test/lab"
	"github.com/remora/remora/test/lab/rancher"
)

var namespaceGone = scene{
	cluster: "web",
	title:   "The agent's namespace is gone",
	story: "Someone deletes cattle-system. Rancher remembers that it deployed an agent, " +
		"and has no tunnel through which to deploy another.",
	damage: func(ctx context.Context, _ *lab.Lab, c *lab.Cluster) error {
		return c.Child.Server.WipeNamespace(ctx, rancher.AgentNamespace)
	},
	findings: []v1alpha1.Reason{"NamespaceMissing"},
}

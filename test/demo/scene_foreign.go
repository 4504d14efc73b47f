package main

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/test/lab"
)

var foreignAgent = scene{
	cluster: "legacy",
	title:   "The agent belongs to another Rancher",
	story:   "Another team moves this cluster to a Rancher of their own. From here it looks like one more lost import.",
	damage: func(ctx context.Context, _ *lab.Lab, c *lab.Cluster) error {
		return c.Child.EditAgent(ctx, func(agent *appsv1.Deployment) {
			lab.SetEnv("CATTLE_SERVER", "https://other.example.com")(agent)
			lab.SetEnv("CATTLE_INSTALL_UUID", "another-installation")(agent)
		})
	},
	findings:  []v1alpha1.Reason{"ForeignAgent"},
	leftAlone: "Taking the cluster back would cut off its new owners.",
}

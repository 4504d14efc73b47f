package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/test/lab"
	"github.com/remora/remora/test/lab/rancher"
)

var secretGone = scene{
	cluster: "billing",
	title:   "The agent's credentials are gone",
	story: "A clean-up script deletes the Secrets in cattle-system. The running pod does not notice, " +
		"and neither does Rancher, but the next pod could not start.",
	damage: func(ctx context.Context, _ *lab.Lab, c *lab.Cluster) error {
		return c.Child.Client.DeleteAllOf(ctx, &corev1.Secret{}, client.InNamespace(rancher.AgentNamespace))
	},
	findings:       []v1alpha1.Reason{"ObjectMissing"},
	staysConnected: true,
}

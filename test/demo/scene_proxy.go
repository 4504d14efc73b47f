package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/test/lab"
)

var wrongProxy = scene{
	cluster: "factory",
	title:   "A wrong proxy is corrected in Rancher",
	story: "Someone mistypes HTTPS_PROXY in the cluster's agent variables, and Rancher deploys that. They correct it in Rancher, " +
		"which now has no tunnel through which to deliver the correction.",
	damage: func(ctx context.Context, _ *lab.Lab, c *lab.Cluster) error {
		spec := c.Rancher.Object().Spec
		spec.AgentEnvVars = []corev1.EnvVar{{Name: "HTTPS_PROXY", Value: "http://proxy.invalid:3128"}}
		if err := c.CutOff(ctx, spec); err != nil {
			return err
		}
		spec.AgentEnvVars[0].Value = "http://proxy.example.com:3128"
		return c.Rancher.SetSpec(ctx, spec)
	},
	findings: []v1alpha1.Reason{"AgentSettingsPending"},
}

package main

import (
	"context"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/test/lab"
)

var featurelessAgent = scene{
	cluster: "shop",
	title:   "The agent runs, and never connects",
	story: "Someone applies the import manifest a second time, which takes CATTLE_FEATURES off the agent. " +
		"Its pod is Ready, and nothing says what is wrong.",
	damage: func(ctx context.Context, _ *lab.Lab, c *lab.Cluster) error {
		return c.Rancher.ApplyImportManifest(ctx)
	},
	findings: []v1alpha1.Reason{"FeaturesMissing"},
}

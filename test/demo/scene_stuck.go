package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/test/lab"
	"github.com/remora/remora/test/lab/rancher"
)

var stuckNamespace = scene{
	cluster: "search",
	title:   "The namespace is stuck in Terminating",
	story: "cattle-system is deleted, but Rancher's finalizers wait for the agent that went with it, " +
		"and Rancher's orphaned webhooks refuse every change to a namespace.",
	prepare: func(ctx context.Context, _ *lab.Lab, c *lab.Cluster) error {
		return c.Rancher.AddFinalizers(ctx)
	},
	damage: func(ctx context.Context, _ *lab.Lab, c *lab.Cluster) error {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: rancher.AgentNamespace}}
		if err := c.Child.Client.Delete(ctx, namespace); err != nil {
			return err
		}
		return c.Rancher.AddWebhooks(ctx)
	},
	findings: []v1alpha1.Reason{"NamespaceTerminating", "WebhookBlocking"},
}

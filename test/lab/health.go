package lab

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// Healthy returns nil if the agent is rolled out, its present pods can connect, and Rancher says Connected and
// AgentDeployed. Otherwise it says what is missing. Unlike Rancher.Connected, it is never stale.
// It does not wait for a redeploy that Rancher has yet to begin: watch Rancher.Deploys for that.
func (c *Cluster) Healthy(ctx context.Context) error {
	// Rancher's record comes first: once it is there, the Deployment that it wrote is too.
	if !c.Rancher.AgentDeployed() {
		return errors.Join(errors.New("AgentDeployed is not True"), c.Rancher.Err())
	}
	agent, err := c.Child.Agent(ctx)
	if err != nil {
		return err
	}
	pods, err := c.Child.AgentPods(ctx)
	if err != nil {
		return err
	}
	want, status := ptr.Deref(agent.Spec.Replicas, 1), agent.Status
	if status.ObservedGeneration < agent.Generation || status.UpdatedReplicas != want || status.AvailableReplicas != want ||
		status.Replicas != want || len(pods) != int(want) || agent.DeletionTimestamp != nil {
		return fmt.Errorf("the agent is not rolled out: %d pods, %d updated, %d available, %d wanted",
			len(pods), status.UpdatedReplicas, status.AvailableReplicas, want)
	}
	connected := c.Rancher.ConnectedPods()
	if !slices.ContainsFunc(pods, func(p corev1.Pod) bool { return p.DeletionTimestamp == nil && slices.Contains(connected, p.Name) }) {
		return errors.New("no agent pod is connected")
	}
	if !c.Rancher.Connected() {
		return errors.New("the condition Connected is not True")
	}
	return nil
}

// WaitHealthy waits until Healthy returns nil.
func (c *Cluster) WaitHealthy(ctx context.Context) error {
	if err := Wait(ctx, c.Healthy); err != nil {
		return fmt.Errorf("waiting for %s to be healthy: %w", c.Key(), err)
	}
	return nil
}

// Wait calls check until it returns nil, for at most two minutes, and otherwise returns its last error.
func Wait(ctx context.Context, check func(context.Context) error) error {
	timeout := time.After(2 * time.Minute)
	for pause := 50 * time.Millisecond; ; pause = min(pause*5/4, 250*time.Millisecond) {
		err := check(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-time.After(pause):
		case <-timeout:
			return fmt.Errorf("timed out: %w", err)
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		}
	}
}
